import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, type TestContext } from 'node:test';
import type { Page } from 'playwright-core';
import { packAsBuilt } from '../../scripts/build/tarball.ts';
import { root } from '../../scripts/setup/shell.ts';
import { launch } from '../support/chromium.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { Project } from '../support/outside.ts';
import { serveWith } from '../support/server.ts';

export const installed = new Project();
installed.run('npm', 'install', '--offline', '--no-audit', packAsBuilt(temporaryFolder()));

export const DIST = 'node_modules/lowtorch/pkg/dist';

/** A project that finds the package in the folder above it. */
export const projectNamed = (name: string) => new Project(installed.path(name));

export const NODE_TYPES = ['--types', 'node', '--typeRoots', join(root, 'node_modules/@types')];

export function typeCheck(project: Project, ...args: string[]): void {
  project.run(join(root, 'node_modules/.bin/tsc'), '--noEmit', '--strict', '--target', 'es2022', ...args);
}

/** Serves some folders until the test ends, and gives the URL. */
export async function host(t: TestContext, headers: Record<string, string>, ...folders: string[]): Promise<string> {
  const server = await serveWith(headers, folders);
  t.after(server.close);
  return server.url;
}

const browser = await launch();
after(() => browser.close());

/** A page that must end the test without an uncaught error. */
export async function newPage(t: TestContext): Promise<Page> {
  const page = await browser.newPage();
  const errors: string[] = [];
  page.on('pageerror', (error) => errors.push(error.message));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  return page;
}
