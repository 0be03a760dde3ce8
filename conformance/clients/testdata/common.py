"""What the Python checks share. The server at DATABASE_URL holds fixture.sql."""
import os
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

URL = os.environ["DATABASE_URL"]
START = datetime(2024, 1, 1, tzinfo=timezone.utc)

# A value of each type, to send and get back.
VALUES = [
    ("bool", True),
    ("int2", -7),
    ("int4", 1 << 30),
    ("int8", 1 << 62),
    ("float8", 0.1),
    ("numeric", Decimal("-12345678901234567890.00100")),
    ("text", "it's ż"),
    ("text", None),
    ("bytea", b"\x00\xff"),
    ("uuid", uuid.UUID(int=12345)),
    ("date", date(1999, 12, 31)),
    ("time", time(1, 2, 3, 4)),
    ("timestamp", datetime(1969, 7, 20, 20, 17)),
    ("timestamptz", START),
    ("interval", timedelta(days=2, microseconds=5)),
    ("int4[]", [1, None, 3]),
    ("float8[]", [[0.5], [1.5]]),
    ("text[]", ["", "a,b"]),
    ("timestamptz[]", [START]),
]

# The arguments of a history query with a threshold, a duration and an end, and its answer.
HISTORY_ARGUMENTS = (-15, timedelta(seconds=40), START + timedelta(seconds=30))
HISTORY_ANSWER = [(1, -9.5, "certain"), (2, None, "candidate")]
