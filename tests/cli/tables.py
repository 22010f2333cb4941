"""Read files as the commands do, without training anything."""

from skmia._cli._data import load
from skmia._cli._parser import make_parser


def parse(*options, target="outcome"):
    return make_parser().parse_args(["audit", "-", "--target", target, *options])


def read(path, *options, target="outcome"):
    return load([str(path)], parse(*options, target=target)).frame


def values(column):
    return column.astype(object).where(column.notna(), None).tolist()
