import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import sirv from 'sirv';

/** Serves the files of some folders, all at the root, on loopback. The first folder that has a file gives it. */
export const serve = (...folders: string[]) => serveWith({}, folders);

export async function serveWith(
  headers: Record<string, string>,
  folders: string[],
): Promise<{ url: string; close(): void }> {
  const handlers = folders.map((folder) => sirv(folder, { dev: true }));
  const server = createServer((request, response) => {
    response.setHeaders(new Map(Object.entries(headers)));
    const attempt = (index: number) => {
      const handler = handlers[index];
      if (handler) handler(request, response, () => attempt(index + 1));
      else response.writeHead(404).end();
    };
    attempt(0);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  return { url, close: () => server.close().closeAllConnections() };
}
