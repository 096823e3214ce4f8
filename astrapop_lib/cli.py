"""The `astrapop` command. Results go to standard output, everything else to standard error."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from astrapop_lib.errors import UserError


def _run(args: argparse.Namespace) -> None:
    import yaml

    from astrapop_lib.pipeline import parse_lessons, run_lessons
    from astrapop_lib.run import Run

    lessons = parse_lessons(args.lessons)
    try:
        overrides = {name: yaml.safe_load(value) for name, value in args.overrides}
    except yaml.YAMLError as error:
        raise UserError(f"A value after -p is not a number, a word or a [list]: {error}") from None
    run = Run.open(args.profile, args.out, overrides, args.force)
    run_lessons(run, lessons)
    if 9 in lessons:
        from astrapop_lib.report import summary

        print(summary(run))


def _rewrite(args: argparse.Namespace) -> None:
    from astrapop_lib.corpus.files import read_text, split_samples
    from astrapop_lib.progress import say
    from astrapop_lib.run import Run

    run, like = Run.read(args.run), split_samples(read_text(args.like))
    if args.output and args.output.exists() and any(args.output.samefile(p) for p in (args.input, args.like) if p):
        raise UserError(f"--output would overwrite {args.output}, which is an input. Name another file.")
    if args.output and not args.output.parent.is_dir():
        raise UserError(f"There is no folder {args.output.parent} to write --output in.")
    document = read_text(args.input) if args.input else sys.stdin.read() if args.text is None else args.text

    from astrapop_lib.rewrite import rewrite  # slow, so it comes after the checks

    result = rewrite(run, document, like, args.system, args.seed)
    if result.kept:
        say(f"{result.kept} of {result.segments} segments were left as they were: the model did not finish them.")
    if args.output:
        args.output.write_text(result.text, encoding="utf-8")
    else:
        print(result.text.removesuffix("\n"))


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="astrapop", description="Rewrite a text as another author would have.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="train and evaluate by executing the lessons")
    run.set_defaults(command=_run)
    run.add_argument("--profile", help="smoke, laptop (the default), gpu or paper")
    run.add_argument("--task", choices=["individual"], default="individual", help="imitate single authors")
    run.add_argument("--out", type=Path, metavar="DIR", help="run folder (default: runs/PROFILE)")
    run.add_argument("--lessons", default="1-9", help="such as 1-4,9 (default: 1-9)")
    run.add_argument("--force", action="store_true", help="compute these lessons' stages even if they are up to date")
    run.add_argument(
        "-p", dest="overrides", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"),
        help="change a setting, such as -p dpo.beta 0.2; the run folder remembers it",
    )  # fmt: skip

    rewrite = commands.add_parser("rewrite", help="rewrite a text with a finished run's models")
    rewrite.set_defaults(command=_rewrite)
    rewrite.add_argument("--like", type=Path, required=True, metavar="PATH", help="samples, one per line or paragraph")
    rewrite.add_argument("--run", type=Path, required=True, metavar="DIR", help="a folder made by `astrapop run`")
    rewrite.add_argument("--system", choices=["sft", "ppo", "dpo", "cpo"], help="default: the one picked in lesson 9")
    rewrite.add_argument("--seed", type=_seed, default=0, metavar="N", help="another seed gives another rewrite")
    source = rewrite.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", metavar="TEXT", help="the text to rewrite (default: standard input)")
    source.add_argument("--input", type=Path, metavar="FILE", help="read the text from a file")
    rewrite.add_argument("--output", type=Path, metavar="FILE", help="write to a file (default: standard output)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")  # as for files, whatever the locale
    try:
        args.command(args)
    except (UserError, OSError, UnicodeError) as error:
        print(f"astrapop: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("astrapop: interrupted. Finished stages are kept.", file=sys.stderr)
        return 130
    return 0
