"""Installs conda-forge's Trino into the directory given. It is plain Java, so the JDK that it asks for is left out."""
import asyncio
import sys

from rattler import Gateway, install


async def main(prefix, version):
    found = await Gateway(cache_dir=f"{prefix}/index").query(
        ["conda-forge"], ["linux-64", "noarch"], [f"trino-server =={version}"], recursive=False
    )
    record = next(record for records in found for record in records)
    await install([record], prefix, cache_dir=f"{prefix}/packages", show_progress=False)


asyncio.run(main(*sys.argv[1:]))
