import threading

import pytest

from tests.bot.cli.actions.api import Api


@pytest.fixture
def api():
    with Api() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
