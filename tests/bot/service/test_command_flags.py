"""Which words of a comment's command are the bot's, and which are the compiler's."""

import pytest

from bot.github.events.bot_command import BotCommand, parse_command

OURS = "--time --expect-same --descend --verify-revert --check=a --old=b --follow=time --help"


@pytest.mark.parametrize("word", [*OURS.split(), "time", "same", "--"])
def test_all_after_the_dashes_is_the_compilers(word):
    assert parse_command(f"compare -- {word} -cse") == BotCommand("compare", args=[word, "-cse"])


def test_the_bots_flags_are_its_own_anywhere_before_the_dashes():
    found = parse_command("compare -cse --check zero-dim --time -o out -- --time")
    args = ["-cse", "-o", "out", "--time"]
    assert found == BotCommand("compare", checks=["zero-dim"], args=args, compares_times=True)
