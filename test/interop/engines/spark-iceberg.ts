export const SPARK_ICEBERG = 'org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0';

/** The settings of a catalog `ice`, whose namespaces are the directories in `warehouse`. */
export function icebergOnDisk(warehouse: string) {
  return {
    'spark.sql.extensions': 'org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions',
    'spark.sql.catalog.ice': 'org.apache.iceberg.spark.SparkCatalog',
    'spark.sql.catalog.ice.type': 'hadoop',
    'spark.sql.catalog.ice.warehouse': warehouse,
    'spark.sql.catalog.ice.cache-enabled': 'false',
  };
}
