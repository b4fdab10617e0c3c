// Drives WebKitGTK by WebDriver, on a display of its own.

import { spawn } from 'node:child_process';
import which from 'which';
import { installDebianPackage } from '../../../scripts/setup/debian.ts';
import { fail } from '../../../scripts/setup/shell.ts';
import { freePort, untilAnswering } from './ports.ts';

const PROGRAMS = { WebKitWebDriver: 'webkit2gtk-driver', 'xvfb-run': 'xvfb', xauth: 'xauth' };

function setUp(): void {
  for (const [program, debianPackage] of Object.entries(PROGRAMS)) {
    const isThere = () => which.sync(program, { nothrow: true });
    if (!isThere()) installDebianPackage(debianPackage);
    if (!isThere()) fail(`could not install ${debianPackage}. Put ${program} on PATH, and try again.`);
  }
}

/** Opens a page, and gives what the promise of `expression` gives there. */
export async function inWebKit(url: string, expression: string): Promise<unknown> {
  setUp();
  const port = await freePort();
  const driver = spawn('xvfb-run', ['-a', 'WebKitWebDriver', `--port=${port}`], { detached: true, stdio: 'ignore' });
  async function post(path: string, body: object) {
    const response = await fetch(`http://127.0.0.1:${port}/${path}`, { method: 'POST', body: JSON.stringify(body) });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`WebKit: ${value.error}: ${value.message}`);
    return value;
  }
  try {
    await untilAnswering(`http://127.0.0.1:${port}/status`);
    const { sessionId } = await post('session', { capabilities: { alwaysMatch: { timeouts: { script: 120_000 } } } });
    await post(`session/${sessionId}/url`, { url });
    const script = `(${expression}).catch((error) => [String(error)]).then(arguments[0])`;
    return await post(`session/${sessionId}/execute/async`, { script, args: [] });
  } finally {
    process.kill(-(driver.pid as number));
  }
}
