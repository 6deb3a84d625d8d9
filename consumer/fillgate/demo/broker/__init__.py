"""A real, throwaway Apache Kafka on loopback, for `demo --kafka` and the tests."""

from fillgate.demo.broker.cluster import LocalKafka, local_kafka
from fillgate.demo.broker.host import BrokerError, NoBrokerError
from fillgate.demo.broker.security import ADMIN, Security, security_properties

__all__ = [
    "ADMIN",
    "BrokerError",
    "LocalKafka",
    "NoBrokerError",
    "Security",
    "local_kafka",
    "security_properties",
]
