"""One Spark session that runs a JSON request from each line of its input, and answers with what that took."""
import json
import os
import sys
import time

from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.driver.memory", "4g")
    .config("spark.ui.enabled", "false")
    .config("spark.ui.showConsoleProgress", "false")
    .config("spark.sql.session.timeZone", "UTC")
    .config(map=json.loads(sys.argv[1]))
    .getOrCreate()
)
process = f"/proc/{spark._jvm.ProcessHandle.current().pid()}"


def cpu_seconds():
    with open(f"{process}/stat") as stat:
        return sum(map(int, stat.read().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def peak_mb():
    with open(f"{process}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def run(url=None, properties=None, table=None, directory=None, predicates=None, export=False, iceberg=None, sql=None):
    if sql:
        spark.sql(sql)
    elif export:
        spark.read.parquet(directory).coalesce(2).write.jdbc(url, table, "append", properties)
    elif iceberg:
        rows = spark.read.jdbc(url, table, predicates=predicates, properties=properties)
        rows.writeTo(iceberg).tableProperty("write.parquet.compression-codec", "snappy").create()
    else:
        spark.read.jdbc(url, table, predicates=predicates, properties=properties).write.parquet(directory)


for line in sys.stdin:
    started, cpu = time.perf_counter(), cpu_seconds()
    for request in json.loads(line):
        run(**request)
    took = {"seconds": time.perf_counter() - started, "cpuSeconds": cpu_seconds() - cpu, "peakMb": peak_mb()}
    print(json.dumps(took), flush=True)
