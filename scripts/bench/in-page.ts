import { InferenceSession } from 'lowtorch';
import { assertMatches, bytesAt, caseAt, checkSession, feedsOf } from '../../tests/support/cases.ts';
import { median } from '../../tests/support/median.ts';
import { loadPeer } from '../../tests/support/peer.ts';

/** V8 optimises wasm functions only once they are hot. */
const WARM_UP = { runs: 3, milliseconds: 1500 };

async function time(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Medians, in milliseconds. The ratio is the median over pairs of neighbouring runs, which share the machine's noise. */
export async function race(folder: string, source: string, runs: number) {
  const recorded = await caseAt(`${folder}/cases/example.json`);
  const feeds = feedsOf(recorded);
  const session = await InferenceSession.create(source, { threads: 1 });
  const peer = await loadPeer(await bytesAt(`${folder}/peer.onnx`), recorded);
  const pair = async () => ({ ours: await time(() => session.run(feeds)), peer: await time(peer.run) });

  const start = performance.now();
  for (let run = 0; run < WARM_UP.runs || performance.now() - start < WARM_UP.milliseconds; run++) await pair();
  const pairs = [];
  for (let run = 0; run < runs; run++) pairs.push(await pair());

  await checkSession(session, recorded);
  // torch.onnx.export names outputs after their nodes.
  assertMatches(
    await peer.outputs(),
    recorded.outputs.map(({ name: _, ...output }) => output),
  );
  await Promise.all([session.release(), peer.release()]);
  return {
    ours: median(pairs.map(({ ours }) => ours)),
    peer: median(pairs.map(({ peer }) => peer)),
    ratio: median(pairs.map(({ ours, peer }) => peer / ours)),
  };
}
