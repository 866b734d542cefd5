"""The libraries' messages name Python arguments. A command's user knows files and options."""

import re

from keras_zoo_cli.options import Options

_DATA = {
    "interest": "the examples",
    "unlabeled": "the pile",
    "pile": "the pile",
    "counter_examples": "the counter-examples",
    "y": "the label column",
    "groups": "the speaker column",
    **dict.fromkeys(["X", "table", "texts", "documents", "clips"], "the input"),
}
_OPTIONS = {"random_state": "seed", "description": "describe", "description_not": "describe_not"}
_COLUMNS = ("text", "path", "model")  # words in backticks that are not the option of that name
_ARGUMENT = re.compile(r"""`(\w+)=?`|`?\b(preset|strategy)=['"](\w+)['"]`?""")


def in_command_terms(message: str, options: Options) -> str:
    def reworded(found: re.Match[str]) -> str:
        if found[2]:
            return f"--{found[2]} {found[3]}"
        if words := _DATA.get(found[1]):
            starts_sentence = not found.start() or message.endswith((". ", ": "), 0, found.start())
            return words.capitalize() if starts_sentence else words
        option = _OPTIONS.get(found[1], found[1])
        is_option = option in vars(options) and option not in _COLUMNS
        return f"--{option.replace('_', '-')}" if is_option else found[0]

    return _ARGUMENT.sub(reworded, message)
