import { existsSync } from 'node:fs';
import { chromium } from 'playwright-core';
import which from 'which';
import { attempt, fail, run, say, toStderr } from './shell.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];

function installed(): string | undefined {
  const candidates = [...NAMES.map((name) => which.sync(name, { nothrow: true })), chromium.executablePath()];
  return candidates.find((path): path is string => path !== null && existsSync(path));
}

function install(): void {
  const isRoot = process.getuid?.() === 0;
  say("no Chromium on PATH: installing Playwright's");
  const libraries = isRoot ? ['--with-deps'] : [];
  if (attempt('playwright-core', ['install', '--no-shell', ...libraries, 'chromium'], toStderr)) return;
  if (!isRoot || !which.sync('apt-get', { nothrow: true })) return;
  say("installing Debian's chromium package");
  run('apt-get', ['update', '-qq'], toStderr);
  run('apt-get', ['install', '-y', '-qq', '--no-install-recommends', 'chromium'], {
    ...toStderr,
    env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
  });
}

/** The path of a Chromium, which is installed if there is none. */
export function setUpBrowser(): string {
  if (!installed()) install();
  return installed() ?? fail(`could not install a browser. Put one of ${NAMES.join(', ')} on PATH, and try again.`);
}
