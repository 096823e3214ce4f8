"""The `astrapop` command. Results go to standard output, everything else to standard error."""

import argparse
import errno
import gc
import io
import json
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from astrapop_lib.errors import UserError


def _run(args: argparse.Namespace) -> None:
    import yaml

    from astrapop_lib.pipeline import default_lessons, parse_lessons, run_lessons
    from astrapop_lib.run import Run

    lessons = parse_lessons(args.lessons) if args.lessons else None
    try:
        overrides = {name: yaml.safe_load(value) for name, value in args.overrides}
    except yaml.YAMLError as error:
        raise UserError(f"A value after -p is not a number, a word or a [list]: {error}") from None
    if args.corpus:
        overrides["corpus.path"] = str(args.corpus)
        if not args.corpus.exists():
            raise UserError(f"{args.corpus} does not exist.")
    profile = args.profile or os.environ.get("ASTRAPOP_PROFILE") or "laptop"
    own_folder = args.corpus and Path("runs", f"{args.corpus.resolve().stem}-{profile}")
    run = Run.open(args.profile, args.out or own_folder, overrides, args.force)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the kernel is ended at once
    lessons = lessons or default_lessons(run)
    run_lessons(run, lessons)
    if 9 in lessons or (11 in lessons and run.settings.corpus.path):
        from astrapop_lib.report import adaptation_summary, summary

        print(summary(run) if 9 in lessons else adaptation_summary(run))


def _corpus(args: argparse.Namespace) -> None:
    from astrapop_lib.corpus.account import describe_corpus, describe_skipped, describe_split
    from astrapop_lib.corpus.reading import read_corpus
    from astrapop_lib.corpus.splits import split_corpus

    corpus = read_corpus(args.path)
    if args.json:
        print(json.dumps(corpus.by_author(), ensure_ascii=False))
        sys.stderr.writelines(f"{line}\n" for line in describe_skipped(corpus.skipped))
        return
    try:
        lines = describe_split(split_corpus(corpus, seed=0))
    except UserError as too_small:
        lines = [*describe_skipped(corpus.skipped), str(too_small)]
    print(*describe_corpus(corpus), *lines, sep="\n")


def _init(args: argparse.Namespace) -> None:
    from astrapop_lib.course_copy import copy_course

    copied, kept = copy_course(args.folder)
    print(f"Copied {copied} files to {args.folder}" + (f", and left {kept} that were there alone." if kept else "."))
    print(f"Open the lessons with: jupyter lab {shlex.quote(str(args.folder / 'notebooks'))}")


def _check_output(output: Path | None, inputs: Sequence[Path | None]) -> None:
    if output and output.exists() and any(output.samefile(path) for path in inputs if path):
        raise UserError(f"--output would overwrite {output}, which is an input. Name another file.")
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise UserError(f"--output must name a file in a folder that exists, and {output} does not.")


def _rewrite(args: argparse.Namespace) -> None:
    from astrapop_lib.corpus.files import mix, read_samples, read_text
    from astrapop_lib.corpus.jobs import format_jobs, read_jobs
    from astrapop_lib.progress import say
    from astrapop_lib.run import Run
    from astrapop_lib.storage import write_text

    run = Run.read(args.run) if args.run else Run.shipped()
    _check_output(args.output, [args.input, args.jobs, *args.like])
    if args.jobs and (args.input or args.text is not None):
        raise UserError("--jobs holds the texts to rewrite, so give no other.")
    if args.jobs:
        jobs = read_jobs(args.jobs)
    else:
        like = mix(*map(read_samples, args.like))
        text = read_text(args.input) if args.input else sys.stdin.read() if args.text is None else args.text
        jobs = [{"src_texts": [text], "tgt_texts": like}]

    gc.disable()  # the import makes millions of lasting objects, and sweeping them over and over takes seconds
    from astrapop_lib.rewrite import rewrite_jobs  # slow, so it comes after the checks

    gc.freeze()
    gc.enable()

    pairs = [(job["src_texts"], job["tgt_texts"]) for job in jobs]
    results = rewrite_jobs(run, pairs, args.system, args.seed, args.strength, not args.unchecked)
    if kept := sum(result.kept for own in results for result in own):
        segments = sum(result.segments for own in results for result in own)
        say(f"{kept} of {segments} segments were left as they were: no finished, faithful rewrite was found.")
    done = [job | {"transferred": [result.text for result in own]} for job, own in zip(jobs, results, strict=True)]
    output = format_jobs(done) if args.jobs else results[0][0].text
    if args.output:
        write_text(args.output, output)
    else:
        print(output.removesuffix("\n"))


def _evaluate(args: argparse.Namespace) -> None:
    from astrapop_lib.config import load_settings
    from astrapop_lib.corpus.jobs import read_jobs

    jobs = read_jobs(args.file, rewritten=True)

    import pandas as pd

    from astrapop_lib.evaluation.files import evaluate_outputs

    table = evaluate_outputs(
        pd.DataFrame(jobs), load_settings(overrides={"metrics.entailment_sample": args.entailment})
    )
    print(table.to_string(float_format="{:.3f}".format, na_rep="-"))


def _count(text: str) -> int:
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
    run.add_argument("--corpus", type=Path, metavar="PATH", help="your own texts: a table, or a folder per author")
    run.add_argument(
        "--out", type=Path, metavar="DIR", help="run folder (default: runs/PROFILE or runs/CORPUS-PROFILE)"
    )
    run.add_argument("--lessons", help="such as 1-4,9 (default: 1-9, or 11 for a small corpus)")
    run.add_argument("--force", action="store_true", help="compute these lessons' stages even if they are up to date")
    run.add_argument(
        "-p", dest="overrides", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"),
        help="change a setting, such as -p dpo.beta 0.2; the run folder remembers it",
    )  # fmt: skip

    rewrite = commands.add_parser("rewrite", help="rewrite a text in the style of some samples")
    rewrite.set_defaults(command=_rewrite)
    target = rewrite.add_mutually_exclusive_group(required=True)
    target.add_argument(
        "--like", type=Path, action="append", default=[], metavar="PATH",
        help="samples, one per line or paragraph; repeat it to mix several authors",
    )  # fmt: skip
    target.add_argument("--jobs", type=Path, metavar="FILE", help="JSON Lines with the lists src_texts and tgt_texts")
    rewrite.add_argument("--strength", type=float, metavar="S", help="from 0 (case and punctuation) to 1 (most words)")
    rewrite.add_argument("--run", type=Path, metavar="DIR", help="a run folder (default: the shipped adapters)")
    systems = ["sft", "ppo", "dpo", "cpo", "onehop", "online", "adapted"]
    rewrite.add_argument("--system", choices=systems, help="default: the run's best")
    rewrite.add_argument("--unchecked", action="store_true", help="take one sample, faithful or not, as the paper does")
    rewrite.add_argument("--seed", type=_count, default=0, metavar="N", help="another seed gives another rewrite")
    source = rewrite.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", metavar="TEXT", help="the text to rewrite (default: standard input)")
    source.add_argument("--input", type=Path, metavar="FILE", help="read the text from a file")
    rewrite.add_argument("--output", type=Path, metavar="FILE", help="write to a file (default: standard output)")

    evaluate = commands.add_parser("evaluate", help="score any system's rewrites")
    evaluate.set_defaults(command=_evaluate)
    evaluate.add_argument(
        "file", type=Path, metavar="FILE", help="JSON Lines with src_texts, tgt_texts and transferred"
    )
    evaluate.add_argument(
        "--entailment", type=_count, default=100, metavar="N",
        help="rewrites that bart-large-mnli reads (default: 100); 0 saves its 1.6 GB download",
    )  # fmt: skip

    corpus = commands.add_parser("corpus", help="show what is read from your own texts, and how they are split")
    corpus.set_defaults(command=_corpus)
    corpus.add_argument("path", type=Path, metavar="PATH", help="a CSV, TSV, JSON Lines or Parquet table, or a folder")
    corpus.add_argument("--json", action="store_true", help="print {author: [texts]}")

    init = commands.add_parser("init", help="copy the lessons out of the package")
    init.set_defaults(command=_init)
    init.add_argument("folder", type=Path, metavar="DIR", help="files that are already there are left alone")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")  # as for files, whatever the locale
    try:
        args.command(args)
    except Exception as error:
        full = os.strerror(errno.ENOSPC) in str(error)  # each library has its own kind of error for this
        if not (full or isinstance(error, UserError | OSError | UnicodeError)):
            raise
        print("astrapop:", "The disk is full: free some space, and run this again." if full else error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("astrapop: interrupted. Run the same command to carry on.", file=sys.stderr)
        return 130
    return 0
