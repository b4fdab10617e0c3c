import which from 'which';
import { installDebianPackage } from './debian.ts';
import { fail } from './shell.ts';

const NAMES = ['firefox', 'firefox-esr', '/Applications/Firefox.app/Contents/MacOS/firefox'];

const installed = () => NAMES.map((name) => which.sync(name, { nothrow: true })).find((path) => path !== null);

/** The path of a stock Firefox, which is installed if there is none. */
export function setUpFirefox(): string {
  if (!installed()) installDebianPackage('firefox-esr');
  return installed() ?? fail('could not install Firefox. Put firefox or firefox-esr on PATH, and try again.');
}
