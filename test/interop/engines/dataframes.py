"""The readers behind pandas. Each gives rows as arrays, with values as text and binary as Base64."""
from serve import serve

# isort: split
import base64
import importlib
import pathlib

import fastparquet as fast
import numpy
import pyarrow as arrow
from pyarrow import orc, parquet
from pyiceberg.table import StaticTable


def as_text(value):
    if value is None:
        return None
    if isinstance(value, (list, numpy.ndarray)):
        return [as_text(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return format(value, "f") if hasattr(value, "as_tuple") else str(value)


def pyarrow(path, columns):
    table = parquet.read_table(path, columns=columns, page_checksum_verification=True)
    return [[as_text(value) for value in row.values()] for row in table.to_pylist()]


def read_orc(path, columns):
    return [[as_text(value) for value in row.values()] for row in orc.read_table(path, columns=columns).to_pylist()]


def parquet_to_orc(source, target, options):
    orc.write_table(parquet.read_table(source), target, **options)


def differs(orc_path, parquet_path):
    """The first column that two files disagree on. An instant is compared by its reading in UTC."""

    def spelled(column):
        if "timestamp" in str(column.type):
            plain = arrow.timestamp("us")
            column = column.cast(arrow.list_(plain) if arrow.types.is_list(column.type) else plain)
        return repr(column.to_pylist())

    found, expected = orc.read_table(orc_path), parquet.read_table(parquet_path)
    return next((name for name in expected.column_names if spelled(found[name]) != spelled(expected[name])), None)


def fastparquet(path, columns):
    frame = fast.ParquetFile(path).to_pandas(columns).astype(object)
    frame = frame.where(frame.notna(), None)
    return [[as_text(value) for value in row] for row in frame.itertuples(index=False)]


def pyiceberg(location, columns, condition):
    """The rows of a table on disk, and how many files it had to read for them."""
    scan = StaticTable.from_metadata(location).scan(row_filter=condition)
    rows = scan.to_arrow().select(columns).to_pylist()
    return {"rows": [[as_text(value) for value in row.values()] for row in rows], "files": len(list(scan.plan_files()))}


def duckdb_extension(name):
    """Where an extension of DuckDB is, so that DuckDB need not download it."""
    package = importlib.import_module(f"duckdb_extension_{name}")
    return str(next(pathlib.Path(package.__file__).parent.rglob("*.duckdb_extension")))


serve(pyarrow, read_orc, parquet_to_orc, differs, fastparquet, pyiceberg, duckdb_extension)
