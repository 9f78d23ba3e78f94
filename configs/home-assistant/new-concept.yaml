alias: Notify of a new concept
description: For every device of every ecd-agent on the broker
mode: queued
max: 100
triggers:
  - trigger: mqtt
    topic: ecd/+/alarm/#
    qos: 1
    value_template: "{{ value_json.event_type }}"
    payload: new_concept
actions:
  - action: persistent_notification.create
    data:
      # An alarm that is delivered twice replaces its own notification.
      notification_id: "ecd-{{ trigger.payload_json.id }}"
      title: >-
        New concept in {{ trigger.topic.split('/')[1] }} {{ trigger.payload_json.stream }}
        {{ trigger.payload_json.device or '' }}
      # The message is Markdown, and a summary may quote what a sensor sent.
      message: "<p>{{ trigger.payload_json.summary.split() | join(' ') | escape }}</p>"
