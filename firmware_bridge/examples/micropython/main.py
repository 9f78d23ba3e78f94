"""A Raspberry Pi Pico as a thermometer for ecd-bridge. Its LED is lit by a new concept.

It needs no wiring: the sensor is inside the chip. Lines in both directions are "@SEQ BODY*CRC".
"""

import select
import sys
import time

from machine import ADC, Pin

INTERVAL_MS = 100
MAX_LINE_BYTES = 48

sensor = ADC(ADC.CORE_TEMP)
lamp = Pin("LED", Pin.OUT, value=0)


def reading():
    """Put your own sensors here."""
    volts = sensor.read_u16() * 3.3 / 65535
    celsius = 27 - (volts - 0.706) / 0.001721  # from the RP2040's datasheet
    return f"temp:{celsius:.1f},lamp:{lamp.value()}"


def on_alarm(event):
    """Put your own response here."""
    if event == b"new_concept":
        lamp.value(1)
    elif event == b"recurring_concept":
        lamp.value(0)


def checksum(data):
    """Return the CRC-16/CCITT-FALSE of some bytes, as four hex digits."""
    crc = 0xFFFF
    for byte in data:
        crc ^= byte << 8
        for _ in range(8):
            crc = ((crc << 1) ^ 0x1021 if crc & 0x8000 else crc << 1) & 0xFFFF
    return f"{crc:04X}"


def send_line(seq, body):
    text = f"{seq} {body}"
    sys.stdout.write(f"@{text}*{checksum(text.encode())}\n")


def on_line(line):
    """Take what follows the "@": "SEQ EVENT CONCEPT*CRC". A damaged line is ignored."""
    text = line[:-5]
    words = text.split()
    if line[-5:] == b"*" + checksum(text).encode() and len(words) > 1:
        on_alarm(words[1])


def main():
    incoming = select.poll()
    incoming.register(sys.stdin, select.POLLIN)
    line = b""
    seq = 0
    last_reading = time.ticks_ms()
    while True:
        # One byte at a time, since readline() would hang on half a line.
        if incoming.poll(1):
            byte = sys.stdin.buffer.read(1)
            if byte == b"@":
                line = b""
            elif byte == b"\n":
                on_line(line)
                line = b""
            elif byte != b"\r" and len(line) < MAX_LINE_BYTES:
                line += byte

        if time.ticks_diff(time.ticks_ms(), last_reading) >= INTERVAL_MS:
            last_reading = time.ticks_ms()
            send_line(seq, reading())
            seq = (seq + 1) % 65536


main()
