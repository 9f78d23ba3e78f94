/* uno FIRMWARE.elf: a simulated Arduino Uno with 1.25 V on A0.
 * Its serial port is standard input and output. Its LED's levels go to standard error. */

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include <avr_adc.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>

/* At 16 MHz, a little more than a byte takes at 115200 baud. */
#define CYCLES_PER_BYTE 1600

static void on_serial(avr_irq_t *irq, uint32_t value, void *context) {
  uint8_t byte = value;
  if (write(STDOUT_FILENO, &byte, 1) != 1) _exit(1);
}

static void on_led(avr_irq_t *irq, uint32_t level, void *context) {
  fprintf(stderr, "LED %u\n", level);
}

/* simavr logs to standard output, which is the serial port here. */
static void log_errors(avr_t *avr, const int level, const char *format, va_list arguments) {
  if (level <= LOG_ERROR) vfprintf(stderr, format, arguments);
}

int main(int argc, char **argv) {
  static elf_firmware_t firmware;
  avr_global_logger_set(log_errors);
  if (argc != 2 || elf_read_firmware(argv[1], &firmware)) return 2;
  firmware.frequency = 16000000;
  firmware.vcc = firmware.avcc = firmware.aref = 5000;

  avr_t *avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);

  uint32_t no_echo_or_sleep = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_echo_or_sleep);
  avr_irq_t *uart = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), 0);
  avr_irq_register_notify(uart + UART_IRQ_OUTPUT, on_serial, NULL);
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B'), 5), on_led, NULL);
  avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0), 1250);

  struct pollfd input = {STDIN_FILENO, POLLIN};
  for (;;) {
    for (avr_cycle_count_t end = avr->cycle + CYCLES_PER_BYTE; avr->cycle < end;) {
      if (avr_run(avr) != cpu_Running) return 1;
    }
    if (poll(&input, 1, 0) > 0) {
      uint8_t byte;
      if (read(STDIN_FILENO, &byte, 1) != 1) return 0;
      avr_raise_irq(uart + UART_IRQ_INPUT, byte);
    }
  }
}
