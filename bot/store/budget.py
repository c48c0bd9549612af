"""GitHub's cap on writing. What matters less stops sooner, which leaves room for reports."""

import secrets
from typing import Literal

import redis

from workers.fleet import redis_keys as keys
from workers.fleet.ledger import NOW

Priority = Literal["report", "first-reply", "conclusion", "progress", "stranger", "reaction"]

# A write waits while this much of the minute's cap, or of the hour's, is used by writes of any
# priority. So in a burst, nearly all of a minute goes to replies.
_SHARES: dict[Priority, tuple[float, float]] = {
    "report": (0.96, 0.96),
    "first-reply": (0.9, 0.6),
    "conclusion": (0.6, 0.96),
    "progress": (0.2, 0.6),
    "stranger": (0.2, 0.2),
    "reaction": (0.1, 0.4),
}
_IN_A_MINUTE = 80 / 500
# Edits of progress are spread over the hour, at a rate that uses this much of the cap.
_STEADY_SHARE = 0.4

_SPEND = f"""{NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - 3600)
local wait = 0
for seconds, most in pairs({{[60] = ARGV[2], [3600] = ARGV[3]}}) do
    local at = redis.call('ZREVRANGE', KEYS[1], most - 1, most - 1, 'WITHSCORES')[2]
    if at then wait = math.max(wait, at + seconds - now) end
end
if wait > 0 then return math.ceil(wait) end
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('EXPIRE', KEYS[1], 3600)
return 0
"""


class Budget:
    def __init__(self, client: redis.Redis, per_hour: float) -> None:
        self._redis, self._per_hour = client, per_hour

    def spend(self, installation: int | None, priority: Priority) -> int:
        """Count one write to GitHub and return 0. If over budget, return the seconds to wait."""
        of_minute, of_hour = _SHARES[priority]
        limits = [max(int(self._per_hour * it), 1) for it in (of_minute * _IN_A_MINUTE, of_hour)]
        spend = self._redis.register_script(_SPEND)
        args: list[str | int] = [secrets.token_hex(8), *limits]
        return int(spend(keys=[f"{keys.WRITES}{installation}"], args=args))

    def pace(self, reply: str) -> None:
        """Delay a comment's next progress edit, for longer the more jobs are running."""
        jobs = self._redis.scard(keys.ACTIVE_JOBS)
        seconds = 3600 * jobs / (self._per_hour * _STEADY_SHARE)
        self._redis.set(keys.PACED + reply, 1, px=max(int(seconds * 1000), 1))

    def seconds_paced(self, reply: str) -> float:
        return max(self._redis.pttl(keys.PACED + reply), 0) / 1000
