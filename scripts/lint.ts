import { join } from 'node:path';
import { buildingCommand } from './build/command.ts';
import { buildPackage } from './build/package.ts';
import { packAsBuilt } from './build/tarball.ts';
import { cargoEnvironment } from './build/wasm.ts';
import { setUpRuff } from './setup/python.ts';
import { WASM_TARGET } from './setup/rust.ts';
import { attempt, root, runAll } from './setup/shell.ts';

// TypeScript needs the types that the build generates.
await buildPackage(buildingCommand('lint').description('Runs every formatter check and linter.').parse().opts());

const tarball = packAsBuilt(join(root, 'target'));
const [uv, ...ruff] = setUpRuff();
const clippy = (args: string[], env = process.env) =>
  attempt('cargo', ['clippy', ...args, '--', '-Dwarnings'], { env });

await runAll({
  rustfmt: () => attempt('cargo', ['fmt', '--check']),
  'rustfmt on the fuzz targets': () => attempt('cargo', ['fmt', '--check', '--manifest-path', 'fuzz/Cargo.toml']),
  clippy: () => clippy(['--all-targets']),
  // The boundary and the SIMD code compile only for wasm.
  'clippy on wasm': () => clippy(['--target', WASM_TARGET], cargoEnvironment('plain')),
  // Only the kernels differ between the two builds.
  'clippy on relaxed SIMD': () =>
    clippy(['--package', 'lowtorch-kernels', '--target', WASM_TARGET], cargoEnvironment('relaxed')),
  Biome: () => attempt('biome', ['ci', '--error-on-warnings']),
  tsc: () => attempt('tsc', ['--strict']),
  publint: () => attempt('publint', ['--strict', tarball]),
  'Are the types wrong': () => attempt('attw', [tarball]),
  'ruff check': () => attempt(uv, [...ruff, 'check']),
  'ruff format': () => attempt(uv, [...ruff, 'format', '--check']),
});
