// A light sensor for ecd-bridge, whose lamp is lit while the agent sees something new.
//
// Wiring: a photoresistor from 5 V to A0, and 10 kilohms from A0 to ground.
// Lines in both directions are "@SEQ BODY*CRC", at 115200 baud.

const int SENSOR_PIN = A0;
const int LAMP_PIN = LED_BUILTIN;
const unsigned long INTERVAL_MS = 100;

bool lampIsLit = false;

// CRC-16/CCITT-FALSE.
uint16_t crc16(const char *text) {
  uint16_t crc = 0xFFFF;
  while (*text) {
    crc ^= (uint16_t)(uint8_t)*text++ << 8;
    for (int bit = 0; bit < 8; bit++) {
      crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
    }
  }
  return crc;
}

// The body may be up to 50 characters long, so that the line fits an Uno's send buffer.
void sendLine(const char *body) {
  static uint16_t seq = 0;
  char line[64];
  snprintf(line, sizeof line, "@%u %s", seq++, body);
  size_t length = strlen(line);
  length += snprintf(line + length, sizeof line - length, "*%04X\n", crc16(line + 1));

  // Some boards, such as the Uno R4 WiFi, report no room however idle the port is.
  static bool reportsRoom = false;
  int room = Serial.availableForWrite();
  if (room > 0) reportsRoom = true;

  // Skip the line rather than wait for room. The bridge sees the gap in seq and counts it.
  if (length < sizeof line && (!reportsRoom || (int)length <= room)) {
    Serial.print(line);
  }
}

// Put your own sensors here.
void sendReading() {
  char body[51];
  snprintf(body, sizeof body, "light:%d,lamp:%d", analogRead(SENSOR_PIN), lampIsLit);
  sendLine(body);
}

// Put your own response here.
void onAlarm(const char *event) {
  if (strcmp(event, "new_concept") == 0) lampIsLit = true;
  if (strcmp(event, "recurring_concept") == 0) lampIsLit = false;
  digitalWrite(LAMP_PIN, lampIsLit ? HIGH : LOW);
}

// Takes what follows the "@": "SEQ EVENT CONCEPT*CRC". A damaged line is ignored.
void onLine(char *line) {
  char *star = strrchr(line, '*');
  if (!star) return;
  *star = '\0';

  char expected[5];
  snprintf(expected, sizeof expected, "%04X", crc16(line));
  if (strcmp(star + 1, expected) != 0) return;

  strtok(line, " ");
  const char *event = strtok(NULL, " ");
  if (event) onAlarm(event);
}

// Collects the characters that have arrived, and never waits for more.
void receive() {
  static char line[48];
  static size_t length = 0;
  while (Serial.available()) {
    char character = Serial.read();
    if (character == '@') {
      length = 0;
    } else if (character == '\n') {
      line[length] = '\0';
      length = 0;
      onLine(line);
    } else if (character != '\r' && length < sizeof line - 1) {
      line[length++] = character;
    }
  }
}

void setup() {
  pinMode(LAMP_PIN, OUTPUT);
  Serial.begin(115200);
}

void loop() {
  static unsigned long lastReading = 0;
  receive();
  if (millis() - lastReading >= INTERVAL_MS) {
    lastReading = millis();
    sendReading();
  }
}
