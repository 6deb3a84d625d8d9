"""The log on Apache Kafka.

Built on aiokafka's connections, requests and record codecs, but not on its producer and
consumer, whose handling of errors can lose records or commit half of a transaction.
docs/kafka.md lists each case.
"""
