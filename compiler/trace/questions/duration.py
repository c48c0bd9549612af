"""How long does the compile take? A sweep keeps that, to see when it steps up."""

from compiler.model.trace import Trace
from compiler.trace.verify import Verifier

# A compile that ends sooner even with dumps is not worth a run of its own.
WORTH_TIMING = 0.15


def ask(verifier: Verifier, result: Trace) -> None:
    if not verifier.options.is_timed or (watched := verifier.run.finished) is None:
        return
    # On a busy machine every small test would seem long, and their second runs would keep it busy.
    if (busy := watched.seconds - watched.waited) < WORTH_TIMING:
        result.seconds = round(busy, 3)
    elif (plain := verifier.backend.timed()).ok:
        result.seconds = round(plain.cpu_seconds, 3)
