// The licences of other people's code in the package, read from that code's own folders.

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { WASM_TARGET } from '../setup/rust.ts';
import { root } from '../setup/shell.ts';
import { dist } from './bundle.ts';

interface Library {
  name: string;
  version: string;
  license: string;
  folder: string;
}

const INTRODUCTION = `lowtorch's scripts and wasm hold code of the libraries below, and of Rust's standard library,
which is by the Rust Project Developers and used under the Apache License 2.0. That text is among those below.`;

const cargo = (...args: string[]) => execFileSync('cargo', args, { cwd: root, encoding: 'utf8', maxBuffer: 2 ** 26 });

function crates(): Library[] {
  const edges = ['--edges=normal,no-proc-macro', '--prefix=none', `--target=${WASM_TARGET}`];
  const linked = cargo('tree', '--package=lowtorch', ...edges).split('\n');
  const { packages } = JSON.parse(cargo('metadata', '--format-version=1', `--filter-platform=${WASM_TARGET}`));
  return (packages as (Library & { source: string | null; manifest_path: string })[])
    .filter(({ name, version, source }) => source && linked.includes(`${name} v${version}`))
    .map((crate) => ({ ...crate, folder: dirname(crate.manifest_path) }));
}

/** With their dependencies, which a library may have bundled itself. */
function npmPackages(files: string[]): Library[] {
  const names = new Set(files.flatMap((file) => file.match(/.*node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? []));
  const libraries: Library[] = [];
  for (const name of names) {
    const folder = join(root, 'node_modules', name);
    const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    for (const dependency of Object.keys(manifest.dependencies ?? {})) names.add(dependency);
    libraries.push({ ...manifest, folder });
  }
  return libraries;
}

function textsOf({ folder, license }: Library): string[] {
  const named = readdirSync(folder).filter((name) => /^(licen[cs]e|copying|notice)/i.test(name));
  // Some libraries have a folder of licences.
  const within = (path: string) =>
    statSync(path).isDirectory() ? readdirSync(path).map((name) => join(path, name)) : path;
  const texts = named.flatMap((name) => within(join(folder, name))).map((path) => readFileSync(path, 'utf8').trim());
  return texts.length > 0 ? texts : [`Licensed under ${license}. The library ships no text of its own.`];
}

/** `files` are those that went into the bundles. Libraries with the same text share it. */
export function writeNotices(files: string[]): void {
  const users = new Map<string, string[]>();
  for (const library of [...npmPackages(files), ...crates()]) {
    const title = `${library.name} ${library.version} (${library.license})`;
    for (const text of textsOf(library)) users.set(text, [...(users.get(text) ?? []), title]);
  }
  const sections = [...users].map(([text, titles]) => `${titles.join('\n')}\n\n${text}`);
  writeFileSync(join(dist, 'NOTICES.txt'), `${[INTRODUCTION, ...sections].join(`\n\n${'='.repeat(80)}\n`)}\n`);
}
