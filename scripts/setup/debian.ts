import which from 'which';
import { run, say, toStderr } from './shell.ts';

export const isRoot = process.getuid?.() === 0;

/** Does nothing on other systems, or without the right to install. */
export function installDebianPackage(name: string): void {
  if (!isRoot || !which.sync('apt-get', { nothrow: true })) return;
  say(`installing Debian's ${name} package`);
  run('apt-get', ['update', '-qq'], toStderr);
  run('apt-get', ['install', '-y', '-qq', '--no-install-recommends', name], {
    ...toStderr,
    env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
  });
}
