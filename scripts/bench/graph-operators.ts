import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, root } from '../setup/shell.ts';

const TABLE = 'src/graph/op.rs';

/** The names in the core's table of operators, whose rows read `Family: Name, Name;`, with attributes in brackets. */
export function graphOperators(): string[] {
  const source = readFileSync(join(root, TABLE), 'utf8');
  const table = /^operators! \{$(.*?)^\}/ms.exec(source)?.[1] ?? fail(`${TABLE} has no table of operators`);
  const withoutAttributes = table.replace(/\/\/.*/g, '').replace(/\{[^}]*\}|\(\w+\)/g, '');
  return withoutAttributes.match(/\b[A-Z]\w*\b(?!:)/g) ?? fail(`the table in ${TABLE} is empty`);
}
