import { join } from 'node:path';
import { mavenJars, needPackage } from '../../support/install.ts';

/** Installs Apache Kafka, with its tools, and `kcat` if need be. Gives Kafka's class path. */
export function installKafka(): string {
  needPackage('default-jre-headless', ['java', '-version']);
  needPackage('openssl', ['openssl', 'version']);
  needPackage('kcat', ['kcat', '-V']);
  return `${mavenJars('kafka', join(import.meta.dirname, 'kafka.pom.xml'))}/*`;
}
