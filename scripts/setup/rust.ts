import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import which from 'which';
import { attempt, cache, fail, output, putFirstOnPath, root, run, say, toStderr } from './shell.ts';

export const WASM_TARGET = 'wasm32-unknown-unknown';
const RUST_VERSION = '1.96';
const CARGO_FUZZ_VERSION = '0.13.2';

function fromManifest(pattern: RegExp): string {
  const manifest = readFileSync(join(root, 'Cargo.toml'), 'utf8');
  return manifest.match(pattern)?.[1] ?? fail(`Cargo.toml has no line that matches ${pattern}`);
}

function buildsOurWasm(rustc: string): boolean {
  const version = output(rustc, ['--version'])?.split(' ')[1];
  const libraries = output(rustc, ['--print', 'target-libdir', '--target', WASM_TARGET]);
  const sources = join(output(rustc, ['--print', 'sysroot']) ?? '', 'lib/rustlib/src/rust/library');
  if (!version || !libraries || !existsSync(libraries) || !existsSync(sources)) return false;
  return version.localeCompare(fromManifest(/^rust-version = "(.+)"/m), 'en', { numeric: true }) >= 0;
}

function useRustup(): boolean {
  if (!which.sync('rustup', { nothrow: true })) return false;
  const listed = output('rustup', ['toolchain', 'list'])?.includes(`${RUST_VERSION}-`);
  const installed =
    (listed && output('rustup', ['component', 'list', '--installed', '--toolchain', RUST_VERSION])) || '';
  if (!installed.includes(WASM_TARGET) || !installed.includes('rust-src')) {
    say(`installing Rust ${RUST_VERSION} with the wasm target, by rustup`);
    const parts = ['--profile', 'minimal', '--target', WASM_TARGET, '--component', 'clippy,rustfmt,rust-src'];
    if (!attempt('rustup', ['toolchain', 'install', RUST_VERSION, '--no-self-update', ...parts], toStderr))
      return false;
  }
  process.env.RUSTUP_TOOLCHAIN = RUST_VERSION;
  return true;
}

function setUpToolchain(): void {
  if (buildsOurWasm('rustc')) return;
  const folder = join(cache, `rust-${RUST_VERSION}`);
  if (!buildsOurWasm(join(folder, 'bin', 'rustc'))) {
    if (useRustup()) return;
    if (!which.sync('micromamba', { nothrow: true })) {
      fail(
        `no Rust with rust-src and the ${WASM_TARGET} target. Install rustup (https://rustup.rs) or micromamba, and try again.`,
      );
    }
    say(`installing Rust ${RUST_VERSION} with the wasm target from conda-forge, into ${folder}`);
    const packages = ['rust', 'rust-src', `rust-std-${WASM_TARGET}`].map((name) => `${name}=${RUST_VERSION}`);
    run('micromamba', ['create', '-y', '-q', '-p', folder, '-c', 'conda-forge', ...packages], toStderr);
  }
  putFirstOnPath(join(folder, 'bin'));
}

/** Puts some programs of a crate on the path. `name` is that of their folder in the cache. */
function setUpTools(name: string, version: string, crate: string[], tools: string[]): void {
  const folder = join(cache, `${name}-${version}`);
  if (!tools.every((tool) => which.sync(tool, { path: join(folder, 'bin'), nothrow: true }))) {
    say(`installing ${name} ${version} into ${folder} (a few minutes, once)`);
    const only = tools.flatMap((tool) => ['--bin', tool]);
    // A debug build compiles in a third of the time, and is quick enough.
    run('cargo', ['install', ...crate, '--version', version, '--debug', '--root', folder, ...only], {
      ...toStderr,
      env: { ...process.env, CARGO_PROFILE_DEV_DEBUG: 'false' },
    });
  }
  putFirstOnPath(join(folder, 'bin'));
}

/** Makes `cargo` with the wasm target, and wasm-bindgen, available to child processes. */
export function setUpRust(): void {
  setUpToolchain();
  // The tool's version must equal the crate's.
  const version = fromManifest(/^wasm-bindgen = "=(.+)"/m);
  setUpTools('wasm-bindgen', version, ['wasm-bindgen-cli'], ['wasm-bindgen', 'wasm-bindgen-test-runner']);
}

export function setUpCargoFuzz(): void {
  setUpToolchain();
  setUpTools('cargo-fuzz', CARGO_FUZZ_VERSION, ['cargo-fuzz', '--locked'], ['cargo-fuzz']);
}
