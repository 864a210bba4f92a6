"""The Parquet readers behind pandas. Each gives rows as arrays, with values as text and binary as Base64."""
from serve import serve

import base64
import pathlib

import duckdb_extension_avro
import fastparquet as fast
import numpy
from pyarrow import parquet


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


def fastparquet(path, columns):
    frame = fast.ParquetFile(path).to_pandas(columns).astype(object)
    frame = frame.where(frame.notna(), None)
    return [[as_text(value) for value in row] for row in frame.itertuples(index=False)]


def duckdb_avro():
    """Where DuckDB's Avro extension is, so that DuckDB need not download it."""
    return str(next(pathlib.Path(duckdb_extension_avro.__file__).parent.rglob("*.duckdb_extension")))


serve(pyarrow, fastparquet, duckdb_avro)
