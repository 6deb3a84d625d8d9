"""The demo, and the local Kafka that it and the tests run on."""
