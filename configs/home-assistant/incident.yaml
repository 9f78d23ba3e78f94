alias: Notify of an incident
description: For every device of every ecd-agent on the broker
mode: queued
max: 100
triggers:
  - trigger: mqtt
    topic: ecd/+/incident/#
    qos: 1
variables:
  # One for each incident, so an event that is delivered twice replaces its own notification.
  tag: "ecd-{{ trigger.payload_json.incident_id }}"
  title: >-
    {{ trigger.payload_json.severity | capitalize }} in {{ trigger.topic.split('/')[1] }}
    {{- {'worsened': ', worse', 'reminder': ', still'}.get(trigger.payload_json.event_type, '') }}
actions:
  - if: "{{ trigger.payload_json.event_type == 'closed' }}"
    then:
      - action: persistent_notification.dismiss
        data:
          notification_id: "{{ tag }}"
    else:
      - action: persistent_notification.create
        data:
          notification_id: "{{ tag }}"
          title: "{{ title }}"
          # The message is Markdown, and a summary may quote what a sensor sent.
          message: >-
            <p>{{ trigger.payload_json.summary.split() | join(' ') | escape }}</p>
            {%- if trigger.payload_json.get('url') -%}
            <p><a href="{{ trigger.payload_json.url | escape }}">Open the incident</a></p>
            {%- endif %}
