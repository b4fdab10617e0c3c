import { setTimeout as pause } from 'node:timers/promises';
import { serve } from '../../support/server.ts';

export async function freePort(): Promise<string> {
  const server = await serve();
  server.close();
  return new URL(server.url).port;
}

export async function untilAnswering(url: string): Promise<void> {
  for (let tries = 0; tries < 600; tries++) {
    if (await fetch(url).catch(() => undefined)) return;
    await pause(200);
  }
  throw new Error(`${url} never answered`);
}
