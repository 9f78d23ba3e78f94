alias: Notify of an agent that stays offline
description: For every ecd-agent on the broker
mode: parallel
max: 100
triggers:
  - trigger: mqtt
    topic: ecd/+/status
    qos: 1
variables:
  status_topic: "{{ trigger.topic }}"
  tag: "ecd-offline-{{ trigger.topic.split('/')[1] }}"
  title: "ecd-agent {{ trigger.topic.split('/')[1] }} is offline"
actions:
  - if: "{{ trigger.payload != 'offline' }}"
    then:
      - action: persistent_notification.dismiss
        data:
          notification_id: "{{ tag }}"
    else:
      # A restart is over by then.
      - wait_for_trigger:
          - trigger: mqtt
            topic: "{{ status_topic }}"
            payload: online
        timeout: "00:05:00"
      - condition: "{{ not wait.completed }}"
      - action: persistent_notification.create
        data:
          notification_id: "{{ tag }}"
          title: "{{ title }}"
          message: Nothing watches its sensors until it is back.
