// What takes the room in the wasm. Only the compiler's own output still has the names of functions.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { WASM_TARGET } from '../setup/rust.ts';
import { root } from '../setup/shell.ts';
import { row } from './options.ts';

const [CODE_SECTION, DATA_SECTION, FUNCTION_NAMES] = [10, 11, 1];

function reader(bytes: Buffer) {
  let at = 0;
  function number(): number {
    const byte = bytes[at++] ?? 0;
    return byte < 128 ? byte : byte - 128 + 128 * number();
  }
  function sized(): Buffer {
    const length = number();
    at += length;
    return bytes.subarray(at - length, at);
  }
  function sections(): Map<number, Buffer> {
    const found = new Map<number, Buffer>();
    while (at < bytes.length) found.set(number(), sized());
    return found;
  }
  return { number, sized, sections };
}

/** Generic code counts for the first of our modules that its name mentions, or else for its crate. */
function ownerOf(name: string): string {
  const plain = name.replace(/^_ZN\d+|(?<=[a-z_$])\d+(?=[a-z_])/g, '::').replaceAll('..', '::');
  if (/serde|prost|tsify|lowtorch\W*\d*wasm/.test(name)) return 'JSON, protobuf, boundary';
  if (name.includes('lowtorch_kernels')) return 'kernels';
  return /lowtorch::(lower::(?:rules|script)|[a-z]+)/.exec(plain)?.[1] ?? 'standard library, others';
}

export function breakDownSize(): void {
  const wasm = readFileSync(join(root, 'target/plain', WASM_TARGET, 'release/lowtorch.wasm'));
  const [module, sections] = [new WebAssembly.Module(wasm), reader(wasm.subarray(8)).sections()];
  const imported = WebAssembly.Module.imports(module).filter(({ kind }) => kind === 'function').length;
  const code = reader(sections.get(CODE_SECTION) as Buffer);
  const bodies = Array.from({ length: code.number() }, code.sized);
  const nameSection = Buffer.from(WebAssembly.Module.customSections(module, 'name')[0] as ArrayBuffer);
  const names = reader(reader(nameSection).sections().get(FUNCTION_NAMES) as Buffer);
  const parts = new Map([['data: schemas, messages', [sections.get(DATA_SECTION) as Buffer]]]);
  for (let left = names.number(); left > 0; left--) {
    const [body, owner] = [bodies[names.number() - imported], ownerOf(names.sized().toString())];
    if (body) parts.set(owner, [...(parts.get(owner) ?? []), body]);
  }
  const sizes = [...parts].map(([owner, bodies]) => [owner, gzipSync(Buffer.concat(bodies)).length] as const);
  const total = sizes.reduce((sum, [, size]) => sum + size, 0);
  row('part', 'share, gzipped');
  for (const [owner, size] of sizes.sort((a, b) => b[1] - a[1])) row(owner, `${((100 * size) / total).toFixed(1)}%`);
}
