// A Next.js app with no configuration, whose client component and server route each run a model.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { launch } from '../../support/chromium.ts';
import { answering, answerOn, imports, MODEL, type Project } from '../../support/outside.ts';
import { freePort, untilAnswering } from './ports.ts';

export const NEXT_PACKAGES = ['next@16.5.3', 'react@19.3.1', 'react-dom@19.3.1'];

const FILES = {
  'app/layout.js': 'export default function Layout({ children }) { return <html><body>{children}</body></html>; }',
  'app/deep/page.js': `'use client';
    import { useEffect, useState } from 'react';
    ${imports()} ${answering('/model.pt2')}
    export default function Page() {
      const [text, setText] = useState();
      useEffect(() => void answer().catch(String).then(setText), []);
      return text && <output>{text}</output>;
    }`,
  'app/api/route.js': `${imports()} ${answering('model.pt2')}
    export const dynamic = 'force-dynamic';
    export const GET = async () => new Response(await answer().catch(String));`,
};

async function checkServer(project: Project, args: string[]): Promise<void> {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const options = { cwd: project.folder, detached: true, stdio: 'ignore' } as const;
  const server = spawn(project.path('node_modules/.bin/next'), [...args, '-H', '127.0.0.1', '-p', port], options);
  const browser = await launch();
  try {
    await untilAnswering(`${url}/model.pt2`);
    const page = await browser.newPage();
    page.setDefaultTimeout(180_000);
    await page.goto(`${url}/deep`);
    const client = await page.locator('output').innerText();
    const answers = { client, workers: page.workers().length, server: await (await fetch(`${url}/api`)).text() };
    assert.deepEqual(
      answers,
      { client: answerOn(1), workers: 1, server: answerOn(2) },
      `next ${args.join(' ')}: ${JSON.stringify(answers)}`,
    );
  } finally {
    await browser.close();
    process.kill(-(server.pid as number));
    await once(server, 'exit');
  }
}

export async function checkNext(project: Project, bundler: string): Promise<string> {
  process.env.NEXT_TELEMETRY_DISABLED = '1';
  for (const [name, content] of Object.entries(FILES)) project.write(name, content);
  project.copyFixture(MODEL, 'public/model.pt2');
  project.run(project.path('node_modules/.bin/next'), 'build', `--${bundler}`);
  await checkServer(project, ['start']);
  await checkServer(project, ['dev', `--${bundler}`]);
  return 'a client component and a route, built and in development';
}
