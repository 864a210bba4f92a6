import { parseTypeName } from '../../../../core/batch/text/parse.ts';
import { batchToRows } from '../../../../core/batch/values.ts';
import { loadFormat } from '../../../../core/formats/registry.ts';
import { resolveDialect } from '../../../../core/formats/text/dialect.ts';
import { sourceOf } from '../../../support/formats.ts';

/** Fields from text such as `id int32; name string`. */
export function columns(text) {
  return text.split('; ').map((column) => {
    const [name, type, jdbcType] = column.split(' ');
    return { name, type: parseTypeName(type), jdbcType: jdbcType && Number(jdbcType) };
  });
}

export function textFormat(options = {}, style = 'sqoop', codec = 'none') {
  return { name: 'text', codec, dialect: resolveDialect(options, style) };
}

/** Reads a file section by section, and gives its rows and where each was. */
export async function readSections(bytes, request, sectionBytes = 2 ** 30) {
  const format = await loadFormat(request.format.name);
  const file = sourceOf(Buffer.from(bytes));
  const sections = await format.sections(file, request.format, sectionBytes);
  const [rows, positions] = [[], []];
  let describe;
  for (const section of sections) {
    await format.read(file, { ...request, section, onPositions: (given) => (describe = given) }, (batch) => {
      batchToRows(batch).forEach((values, row) => {
        rows.push(values);
        positions.push(describe(row));
      });
    });
  }
  return { rows, positions, sections };
}

export async function readBack(bytes, format, fields, sectionBytes?) {
  return (await readSections(bytes, { format, fields, writtenFields: fields }, sectionBytes)).rows;
}
