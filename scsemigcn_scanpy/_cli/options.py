"""The commands and their options. Only the standard library is imported, so that `--help` is instant."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from .. import __version__

# Options that go to the public functions under their own names.
PASSED_ON = ("batch_key", "layer", "use_raw", "values", "device", "rng")


def parser() -> ArgumentParser:
    main = ArgumentParser(
        prog="scsemigcn",
        description="Label single cells from a few labels, and split their expression into batch, type and the rest.",
    )
    main.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    suggest = command("suggest", "write a sheet of the cells that are most worth labelling")
    _add_files(suggest, "the sheet, .csv; it also lists the labels so far")
    suggest.add_argument("-n", type=int, default=30, help="how many cells (default: %(default)s)")
    suggest.add_argument("--batch-key", metavar="COLUMN", help="a column of obs with batches")
    _add_labels(suggest)

    annotate = command("annotate", "label every cell from the few that have a label")
    _add_files(annotate, ".h5ad or .zarr, or .csv for the labels alone")
    annotate.add_argument("--batch-key", metavar="COLUMN", help="a column of obs with batches")
    _add_labels(annotate)

    grasp = command("grasp", "split expression into batch, cell type and the rest")
    _add_files(grasp, ".h5ad or .zarr, or .csv for the latents alone")
    grasp.add_argument("--batch-key", metavar="COLUMN", required=True, help="a column of obs with batches")
    grasp.add_argument("--condition-key", metavar="COLUMN", help="a third attribute, such as treatment")
    grasp.add_argument("--max-epochs", metavar="N", type=int, help="a cap for each stage of training")
    _add_labels(grasp)

    query = command("map", "label and embed new cells with a fitted reference")
    _add_files(query, ".h5ad or .zarr, or .csv for the labels alone")
    query.add_argument(
        "--reference",
        metavar="FILE",
        type=Path,
        required=True,
        help="a saved model, or an .h5ad or .zarr from annotate or grasp",
    )
    query.add_argument("--batch-key", metavar="COLUMN", help="batches to align to the reference first")
    query.add_argument("--gene-symbols", metavar="COLUMN", help="a column of var with the reference's names")

    demo = command("demo", "annotate the PBMC data that scanpy ships, then run GRASP on simulated cells")

    for each in (annotate, query):
        each.add_argument("--force", action="store_true", help="label even cells that are unlike every label")
    for each in (annotate, grasp):
        each.add_argument("--save-model", metavar="FILE", type=Path, help="a small .h5ad that map can use")
    for each in (suggest, annotate, grasp, query):
        _add_running(each)
    for each in (suggest, annotate, grasp, query, demo):
        each.add_argument("--debug", action="store_true", help="show the traceback of an error")
    demo.set_defaults(quiet=True)
    return main


def _add_files(command: ArgumentParser, output: str) -> None:
    command.add_argument("input", metavar="IN", type=Path, help=".h5ad, .zarr, or a 10x .h5 or matrix folder")
    command.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help=output)
    command.add_argument("--overwrite", action="store_true", help="replace an output that exists")


def _add_labels(command: ArgumentParser) -> None:
    add = command.add_argument_group(
        "labels", "Files add to --label-key, and to the labels that IN was annotated from."
    ).add_argument
    add(
        "--labels",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="a table of barcodes and labels; may be repeated, and a later one corrects an earlier",
    )
    add("--label-key", metavar="COLUMN", help="a column of obs with labels")
    add("--barcode-column", metavar="NAME", help="the files' column of barcodes, where there is a choice")
    add("--label-column", metavar="NAME", help="the files' column of labels, where there is a choice")
    add("--encoding", default="utf-8", help="the files' encoding (default: %(default)s)")
    add(
        "--unlabeled",
        metavar="TEXT",
        action="append",
        help="what means no label, in place of unknown, NA and the like; may be repeated",
    )


def _add_running(command: ArgumentParser) -> None:
    add = command.add_argument_group("expression and running").add_argument
    add("--layer", metavar="NAME", help="read this layer in place of X")
    add("--use-raw", action=BooleanOptionalAction, help="read raw in place of X")
    add("--values", metavar="KIND", help="counts, normalised, log or scaled (default: recognised)")
    add("--device", help="cpu or cuda (default: a GPU if there is one)")
    add("--seed", dest="rng", metavar="N", type=int, help="(default: 0)")
    add("-q", "--quiet", action="store_true", help="log warnings only")
