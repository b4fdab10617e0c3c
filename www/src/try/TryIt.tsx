import { cast, LowtorchError, type Profile, type Tensor } from 'lowtorch';
import type { ComponentChild, ComponentProps } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { counted } from '../ui/counts.ts';
import { type OpenModel, stemOf } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { type Controls, useWork } from '../ui/work.ts';
import { sizeLabels } from './inputs/choice.ts';
import { completeFeeds, gatherFiles } from './inputs/feeds.ts';
import { useInputs } from './inputs/Inputs.tsx';
import type { Setup } from './inputs/prepare.ts';
import { Outputs, type Run } from './outputs/Outputs.tsx';
import { ProfileView } from './ProfileView.tsx';
import { useSession } from './session.ts';
import { useMap } from './useMap.ts';

/** The views read an element at a time, which the types that pack or encode theirs in bytes do not allow. */
function readable(tensor: Tensor): Tensor {
  if (/^float[48]e/.test(tensor.type)) return cast(tensor, 'float32');
  return /^u?int[24]$/.test(tensor.type) ? cast(tensor, 'int8') : tensor;
}

function Timing({ milliseconds, threads, isFirst }: Run) {
  return (
    <>
      Ran in <strong>{milliseconds.toFixed(1)} ms</strong> on {counted(threads, 'thread')}.
      {isFirst && <span class="muted"> The first run is the slowest.</span>}
    </>
  );
}

interface RunnerProps extends Pick<ComponentProps<typeof Outputs>, 'classNames' | 'onClassNames'> {
  model: OpenModel;
  setups: Setup[];
  inputCards: ComponentChild;
}

/** Holds one session, and its last run. */
function Runner({ model, setups, inputCards, ...labels }: RunnerProps) {
  const work = useWork<void>();
  const openSession = useSession(model, work.error);
  const [doing, setDoing] = useState('Running');
  const [run, setRun] = useState<Run>();
  const [profile, setProfile] = useState<Profile>();

  async function getReady(controls: Controls) {
    // Before the model is loaded, so that a missing file is reported at once.
    const { tensors, ...context } = await gatherFiles(setups, controls.signal);
    const session = await openSession(controls);
    controls.onProgress();
    return { session, context, ...(await completeFeeds(session, setups, tensors, controls.signal)) };
  }

  async function runModel(controls: Controls) {
    setDoing('Running');
    setProfile(undefined);
    const { session, feeds, context, notes } = await getReady(controls);
    const begin = performance.now();
    const results = await session.run(feeds, { signal: controls.signal });
    const milliseconds = performance.now() - begin;
    const outputs = session.outputNames.map((name) => [name, readable(results[name] as Tensor)]) as Run['outputs'];
    setRun({ outputs, context, notes, milliseconds, threads: session.threads, isFirst: !run });
  }

  async function profileModel(controls: Controls) {
    setDoing('Profiling');
    const { session, feeds } = await getReady(controls);
    setProfile(await session.profile(feeds, { signal: controls.signal }));
  }

  const isRefused = work.error instanceof LowtorchError && work.error.code === 'INVALID_INPUT';
  const hasSizes = setups.some(({ input, choice }) => sizeLabels(input, choice.kind).size > 0);
  const isStale = work.busy || work.error !== undefined || work.wasCancelled === true;
  return (
    <section class="stack try" aria-label="Try it">
      <div class="stack try-actions">
        <div class="row">
          <button type="button" class="primary" onClick={() => work.start(runModel)}>
            Run the model
          </button>
          <button type="button" onClick={() => work.start(profileModel)}>
            Profile
          </button>
          <p role="status">
            {work.wasCancelled && <span class="muted">Cancelled.</span>}
            {!isStale && (run ? <Timing {...run} /> : <span class="muted">It runs here. Nothing is uploaded.</span>)}
          </p>
        </div>
        <Status work={work} doing={doing} failed="The run failed" />
        {isRefused && hasSizes && (
          <p class="try-note">
            If a size is out of range, set it on its input below. Text, sound and images are fitted to it.
          </p>
        )}
      </div>
      {profile && <ProfileView profile={profile} />}
      <div class="try-columns">
        {inputCards}
        <div class="stack try-results" aria-busy={work.busy}>
          {run && isStale && !work.busy && <p class="notice">These outputs are from an earlier run.</p>}
          <Outputs run={run} stem={stemOf(model)} {...labels} />
        </div>
      </div>
    </section>
  );
}

/** Holds what the user has chosen, which outlasts a change of the option `inputs`. */
function Playground({ model }: { model: OpenModel }) {
  const { setups, view: inputCards } = useInputs(model.info);
  const [classNames, onClassNames] = useMap<string[]>();
  const key = JSON.stringify(model.options.inputs ?? null);
  return <Runner key={key} {...{ model, setups, inputCards, classNames, onClassNames }} />;
}

export function TryIt({ model }: { model: OpenModel; onDescribeInputs?(): void }) {
  const { method, externalData } = model.options;
  // A new key starts afresh. A model whose `info` alone is replaced keeps its session.
  const key = useMemo(() => Symbol(), [model.source, method, externalData]);
  return <Playground key={key} model={model} />;
}
