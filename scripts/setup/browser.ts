import { existsSync } from 'node:fs';
import { chromium } from 'playwright-core';
import which from 'which';
import { installDebianPackage, isRoot } from './debian.ts';
import { attempt, fail, say, toStderr } from './shell.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];

function installed(): string | undefined {
  const candidates = [...NAMES.map((name) => which.sync(name, { nothrow: true })), chromium.executablePath()];
  return candidates.find((path): path is string => path !== null && existsSync(path));
}

function install(): void {
  say("no Chromium on PATH: installing Playwright's");
  const libraries = isRoot ? ['--with-deps'] : [];
  if (attempt('playwright-core', ['install', '--no-shell', ...libraries, 'chromium'], toStderr)) return;
  installDebianPackage('chromium');
}

/** The path of a Chromium, which is installed if there is none. */
export function setUpBrowser(): string {
  if (!installed()) install();
  return installed() ?? fail(`could not install a browser. Put one of ${NAMES.join(', ')} on PATH, and try again.`);
}
