import { InferenceSession, type Tensor } from 'lowtorch';
import { useEffect, useRef } from 'preact/hooks';
import { formatShape, formatValues } from '../ui/format.ts';
import type { OpenModel } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { type Controls, useWork } from '../ui/work.ts';

interface Run {
  outputs: Record<string, Tensor>;
  milliseconds: number;
  isFirst: boolean;
}

function Result({ outputs, milliseconds, isFirst }: Run) {
  return (
    <>
      <p class="timing" role="status">
        Ran in <strong>{milliseconds.toFixed(1)} ms</strong>
        {isFirst && <span class="muted"> The first run is the slowest.</span>}
      </p>
      <table>
        <tbody>
          {Object.entries(outputs).map(([name, tensor]) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              <td class="muted">{formatShape(tensor.dims)}</td>
              <td>{formatValues(tensor)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}

export function TryIt({ model }: { model: OpenModel }) {
  const session = useRef<InferenceSession>(undefined);
  const work = useWork<Run>();
  const { busy, result, start } = work;
  useEffect(() => () => void session.current?.release(), []);

  async function run(controls: Controls): Promise<Run> {
    const isFirst = !session.current;
    session.current ??= await InferenceSession.create(model.source, { ...model.options, ...controls });
    const feeds = await session.current.exampleInputs();
    const begin = performance.now();
    const outputs = await session.current.run(feeds, { signal: controls.signal });
    return { outputs, milliseconds: performance.now() - begin, isFirst };
  }

  return (
    <section class="card" aria-label="Try it">
      <div class="row spread">
        <div>
          <h2>Try it</h2>
          <p class="muted">Runs here, on the model's example inputs.</p>
        </div>
        <button type="button" disabled={busy} onClick={() => start(run)}>
          Run the model
        </button>
      </div>
      <Status work={work} doing="Running" failed="The run failed" />
      {result && <Result {...result} />}
    </section>
  );
}
