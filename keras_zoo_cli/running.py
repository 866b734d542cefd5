"""Running a command: quiet libraries, messages on stderr, and exit codes."""

import argparse
import gc
import importlib
import logging
import os
import signal
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from keras_zoo_cli.arguments import parse
from keras_zoo_cli.options import Options
from keras_zoo_cli.wording import in_command_terms
from keras_zoo_core.cluster import grow_gpu_memory_on_demand

log = logging.getLogger(__name__)

FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_BAD_PATH = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)


def run(
    parser: argparse.ArgumentParser,
    argv: Sequence[str] | None,
    commands: str,
    kind: type[Options] = Options,
) -> int:
    """Call the chosen function of the module `commands`, which is imported only now."""
    parsed = parse(parser, sys.argv[1:] if argv is None else argv)
    try:
        options = kind.of(parsed)
    except ValueError as error:
        parser.exit(BAD_INPUT, f"{parser.prog}: error: {error}\n")
    try:
        with _messages(options), _termination_as_interrupt():
            _clear_up()
            getattr(importlib.import_module(options.module or commands), options.command)(options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except Exception as error:
        if options.debug:
            raise
        expected = isinstance(error, ValueError | OSError | ImportError | FloatingPointError)
        detail = str(error) if expected else f"{error!r}. --debug shows where this came from."
        print(f"{parser.prog}: error: {in_command_terms(detail, options)}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, (ValueError, *_BAD_PATH)) else FAILED
    return 0


def _clear_up() -> None:
    from keras_zoo_core.files import remove_abandoned

    remove_abandoned(Path(tempfile.gettempdir()))


@contextmanager
def tensorflow_session(options: Options) -> Iterator[None]:
    """Load TensorFlow, once the input is known to be good, and set up what training asked for."""
    grow_gpu_memory_on_demand()
    if "tensorflow" not in sys.modules and not options.debug:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        with _held_back_stderr(), _uncollected():
            import keras  # noqa: F401
            import tensorflow as tf

            tf.config.list_physical_devices()
        tf.get_logger().setLevel(logging.ERROR)
    from keras_zoo_core.training import describe_devices, resumable

    log.info("Using %s.", describe_devices(options.strategy))
    with resumable(options.checkpoints) if options.checkpoints else nullcontext():
        yield


@contextmanager
def _uncollected() -> Iterator[None]:
    """Imported objects live to the end. Searching them for garbage is a fifth of a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _held_back_stderr() -> Iterator[None]:
    """TensorFlow's C++ writes some start-up lines whatever its log level."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


@contextmanager
def _messages(options: Options) -> Iterator[None]:
    said: set[str] = set()

    def reword_if_new(record: logging.LogRecord) -> bool:  # Two inputs may be the same file.
        record.msg, record.args = in_command_terms(record.getMessage(), options), ()
        new = record.msg not in said
        said.add(record.msg)
        return new

    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(reword_if_new)
    loggers = [logging.getLogger(name) for name in ("keras_zoo_cli", "keras_zoo_core")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.WARNING if options.quiet else logging.INFO)
        logger.propagate = False
    if not options.verbose:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s", message)
            yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """So that `kill` and a hang-up, like Ctrl-C, remove temporary files."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # nohup
    previous = {number: signal.signal(number, signal.default_int_handler) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
