"""What only Iceberg's Java library does, called inside Spark's JVM: the REST catalog's handlers, and equality deletes."""

import http.server
import json
import threading
import urllib.parse
import uuid

import pyarrow
from py4j.protocol import Py4JJavaError
from pyarrow import parquet

STATUSES = {"NoSuch": 404, "AlreadyExists": 409, "CommitFailed": 409}


def start_rest_catalog(spark, warehouse):
    iceberg = spark._jvm.org.apache.iceberg
    catalog = iceberg.hadoop.HadoopCatalog(spark._jsc.hadoopConfiguration(), warehouse)
    handlers = iceberg.rest.CatalogHandlers
    # Its class is not public.
    get_mapper = catalog.getClass().getClassLoader().loadClass("org.apache.iceberg.rest.RESTObjectMapper").getDeclaredMethod("mapper", None)
    get_mapper.setAccessible(True)
    mapper = get_mapper.invoke(None, None)

    def parse(body, kind):
        request = mapper.readValue(body, getattr(iceberg.rest.requests, kind)._java_lang_class)
        request.validate()
        return request

    def answer(path, body):
        if len(path) == 1:
            return handlers.createNamespace(catalog, parse(body, "CreateNamespaceRequest"))
        name = iceberg.catalog.TableIdentifier.parse(f"{path[1]}.{path[-1]}")
        if len(path) == 3:
            return handlers.createTable(catalog, name.namespace(), parse(body, "CreateTableRequest"))
        if body:
            return handlers.updateTable(catalog, name, parse(body, "UpdateTableRequest"))
        return handlers.loadTable(catalog, name, getattr(iceberg.rest, "RESTCatalogProperties$SnapshotMode").ALL)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path = [urllib.parse.unquote(part) for part in self.path.split("/")[2:]]
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            try:
                status, text = 200, "{}" if path == ["config"] else mapper.writeValueAsString(answer(path, body))
            except Exception as error:  # noqa: BLE001 - the client gets it
                cause = error.java_exception.toString() if isinstance(error, Py4JJavaError) else repr(error)
                status = next((status for word, status in STATUSES.items() if word in cause), 400)
                text = json.dumps({"error": {"message": cause}})
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_GET

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def delete_equal(spark, location, ids):
    """Deletes rows by their first column, as Flink does. The table has no partitions."""
    java, iceberg = spark._jvm.java, spark._jvm.org.apache.iceberg
    table = iceberg.hadoop.HadoopTables(spark._jsc.hadoopConfiguration()).load(location)
    column = table.schema().columns()[0]
    path = f"{location}/data/{uuid.uuid4()}.parquet"
    field = pyarrow.field(column.name(), pyarrow.int32(), False, {"PARQUET:field_id": str(column.fieldId())})
    parquet.write_table(pyarrow.table([ids], schema=pyarrow.schema([field])), path)
    field_ids = spark.sparkContext._gateway.new_array(spark._jvm.int, 1)
    field_ids[0] = column.fieldId()
    builder = iceberg.FileMetadata.deleteFileBuilder(table.spec()).ofEqualityDeletes(field_ids)
    file = builder.withPath(path).withFileSizeInBytes(java.io.File(path).length()).withRecordCount(len(ids)).build()
    table.newRowDelta().addDeletes(file).commit()
