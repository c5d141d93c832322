"""How long a request may take, and how often it is tried."""

from datetime import timedelta
from typing import Any

# A server that throttles or fails gets some 20 seconds, over 10 tries.
RETRIES: Any = {
    "max_retries": 9,
    "retry_timeout": timedelta(minutes=10),
    "backoff": {"init_backoff": timedelta(milliseconds=100), "max_backoff": timedelta(seconds=8), "base": 3},
}
STALL = 60.0  # seconds in which no byte moves, after which a connection is cut
CONNECT = 5.0
MOST_STALLS = 3  # of one upload
UNWATCHED = "1h"  # for an upload whose progress cannot be seen
NEVER = "30d"  # obstore's limits cannot be turned off
# `read_timeout` starts again with each block of a reply, but not with each block that is sent.
TIMEOUTS = {"timeout": NEVER, "read_timeout": f"{STALL:.0f}s"}
