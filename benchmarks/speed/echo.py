"""The least that a paho program can do with a message. Arguments: port, QoS, topics in and out."""

import socket
import sys

import paho.mqtt.client as mqtt


def main(port: int, qos: int, questions: str, answers: str) -> None:
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.max_inflight_messages_set(0)
    client.on_subscribe = lambda *_: print("online", flush=True)
    client.on_message = lambda _client, _data, message: client.publish(
        answers, message.payload, qos
    )
    client.connect("127.0.0.1", port)
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe(questions, qos)
    client.loop_forever()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
