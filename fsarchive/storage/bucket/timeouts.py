"""How long a request may take, and how often it is tried."""

from datetime import timedelta
from typing import Any

# A server that throttles or fails gets some 20 seconds, over 10 tries.
RETRIES: Any = {
    "max_retries": 9,
    "retry_timeout": timedelta(minutes=10),
    "backoff": {"init_backoff": timedelta(milliseconds=100), "max_backoff": timedelta(seconds=8), "base": 3},
}
TIMEOUTS = {"timeout": "5m", "read_timeout": "60s"}
