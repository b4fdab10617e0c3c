import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { WASM_TARGET } from '../setup/rust.ts';
import { fail, root, runMeanwhile, say } from '../setup/shell.ts';
import { writeWithExactBounds } from './exact-bounds.ts';

const TARGET_FEATURES = { plain: '+simd128', relaxed: '+simd128,+relaxed-simd' };

export type Variant = keyof typeof TARGET_FEATURES;
export const VARIANTS = Object.keys(TARGET_FEATURES) as Variant[];

/** Where wasm-bindgen's output goes, for pkg/src to import. */
export const generated = join(root, 'pkg/src/generated');

const SHARED_MEMORY = [
  '-Ctarget-feature=+atomics',
  ...['--shared-memory', '--import-memory', `--max-memory=${2 ** 32}`].map((flag) => `-Clink-arg=${flag}`),
  ...['__wasm_init_tls', '__tls_size', '__tls_align', '__tls_base', '__heap_base'].map(
    (name) => `-Clink-arg=--export=${name}`,
  ),
];

export function cargoEnvironment(variant: Variant, ...moreFlags: string[]): NodeJS.ProcessEnv {
  const flags = [`-Ctarget-feature=${TARGET_FEATURES[variant]}`, ...moreFlags];
  return { ...process.env, CARGO_ENCODED_RUSTFLAGS: flags.join('\x1f') };
}

/** wasm-bindgen's glue holds one instance for good. As a function, it can make a new one after a trap. */
function asFactory(glue: string): string {
  // The engine frees its objects itself. A finalizer would enter an instance that has crashed.
  const define = { FinalizationRegistry: 'undefined' };
  const { code } = transformSync(glue, { format: 'iife', globalName: 'bindings', define });
  // The engine makes the memory, so that it can settle for a smaller one.
  const [, pages] = /initial: (\d+)/.exec(code) ?? fail("wasm-bindgen's glue does not state the size of its memory");
  return `export default function createBindings() {\n${code}return { ...bindings, initialPages: ${pages} };\n}\n`;
}

/** The plain-data types alone. The glue's own would ask users for TypeScript libraries that they may lack. */
function dataTypes(declarations: string): string {
  const isData = (block: string) => /^export (interface|type) (?!Init|SyncInit)/m.test(block);
  return `${declarations.split('\n\n').filter(isData).join('\n\n')}\n`;
}

export async function buildWasm(variant: Variant, quick: boolean): Promise<void> {
  const profile = quick ? 'quick' : 'release';
  say(`building the ${variant} SIMD wasm (${profile})`);
  // Panic messages name source files, and the package must not reveal who built it.
  const paths = [`--remap-path-prefix=${homedir()}=~`];
  // Their line numbers would add much to the download, and a quick build still has them.
  if (!quick) paths.push('-Zlocation-detail=file');
  const flags = cargoEnvironment(variant, ...SHARED_MEMORY, ...paths);
  // Threads need a standard library with atomics, and only an unstable flag of cargo rebuilds that.
  const env = { ...flags, RUSTC_BOOTSTRAP: '1' };
  // Both variants write lowtorch.wasm, so in one folder each would make the other stale.
  const targetFolder = join(root, 'target', variant);
  const target = ['--target', WASM_TARGET, '--profile', profile, '--target-dir', targetFolder];
  await runMeanwhile('cargo', ['build', '--package', 'lowtorch', '--lib', '-Zbuild-std=std,panic_abort', ...target], {
    env,
  });

  const compiled = join(targetFolder, 'lowtorch.wasm');
  writeWithExactBounds(join(targetFolder, WASM_TARGET, profile, 'lowtorch.wasm'), compiled);
  const folder = join(generated, variant);
  const stamp = join(folder, 'stamp');
  const recipe = readFileSync(new URL(import.meta.url));
  const hash = createHash('sha256').update(readFileSync(compiled)).update(recipe).digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === hash) return;

  rmSync(folder, { recursive: true, force: true });
  const naming = ['--out-dir', folder, '--out-name', 'core'];
  await runMeanwhile('wasm-bindgen', [compiled, '--target', 'web', '--omit-default-module-path', ...naming]);
  writeFileSync(join(folder, 'factory.js'), asFactory(readFileSync(join(folder, 'core.js'), 'utf8')));
  writeFileSync(
    join(folder, 'factory.d.ts'),
    "export default function createBindings(): typeof import('./core.js') & { initialPages: number };\n",
  );
  writeFileSync(join(generated, 'types.d.ts'), dataTypes(readFileSync(join(folder, 'core.d.ts'), 'utf8')));
  if (!quick) {
    const wasm = join(folder, 'core_bg.wasm');
    // -O2 runs models no faster, and its result is 100 kB larger once gzipped.
    await runMeanwhile(process.execPath, [
      join(root, 'node_modules/binaryen/bin/wasm-opt'),
      '-O1',
      // Instances of one generic function then lie together, where gzip sees how alike they are.
      '--reorder-functions-by-name',
      '--strip-producers',
      wasm,
      '-o',
      wasm,
    ]);
  }
  writeFileSync(stamp, hash);
}
