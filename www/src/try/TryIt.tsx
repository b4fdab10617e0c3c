import { useMemo, useRef, useState } from 'preact/hooks';
import { useArrivals } from '../ui/arrivals.ts';
import { lacksInputs, type OpenModel, stemOf } from '../ui/model.ts';
import { Failure } from '../ui/Status.tsx';
import { useWork } from '../ui/work.ts';
import { Actions } from './Actions.tsx';
import { sizeLabels } from './inputs/choice.ts';
import { Inputs } from './inputs/Inputs.tsx';
import { useSetups } from './inputs/useSetups.ts';
import { useKit } from './kit/kit.ts';
import { LateStatus } from './LateStatus.tsx';
import { TextTools } from './language/TextTools.tsx';
import { useLabelStore } from './outputs/labels.tsx';
import { Outputs } from './outputs/Outputs.tsx';
import { ProfileView } from './ProfileView.tsx';
import { place } from './placing.ts';
import { type MeanProfile, profileModel, type Run, runModel } from './run.ts';
import { useSession } from './session.ts';
import { PassesDrops } from './TensorCard.tsx';

const listed = new Intl.ListFormat('en-GB');

interface Props {
  model: OpenModel;
  /** Goes to the form of the Convert tab. A preview has none. */
  onDescribeInputs?(): void;
}

function Undescribed({ onDescribeInputs }: Pick<Props, 'onDescribeInputs'>) {
  const advice = onDescribeInputs
    ? 'Describe them under Input sizes, in the Convert tab.'
    : "To run it, open it in lowtorch's own page and describe them there.";
  return (
    <div class="notice warn">
      <p>The model cannot run until its inputs are known, and a scripted file does not record them. {advice}</p>
      {onDescribeInputs && (
        <div class="row">
          <button type="button" onClick={onDescribeInputs}>
            Describe the inputs
          </button>
        </div>
      )}
    </div>
  );
}

/** Holds what the user has chosen, which outlasts a change of the input sizes. Every result is tied to that. */
function Playground({ model, onDescribeInputs }: Props) {
  const { info } = model;
  const session = useSession(model);
  const { kit, work: finding } = useKit(model);
  const inputs = useSetups(info, kit, session);
  const { setups, guessing } = inputs;
  const labels = useLabelStore();
  const [runs, setRuns] = useState(0);
  const running = useWork<Run>([session, inputs.key]);
  // A profile gives way to a new run, whose outputs it would push out of view.
  const profiling = useWork<MeanProfile>([session, inputs.key, runs]);

  const view = useRef<HTMLElement>(null);
  const isLowered = info.opsets.length > 0;
  const isUndescribed = lacksInputs(model);
  const outputNames = info.outputs.map(({ name }) => name);
  useArrivals(
    'Try it',
    isUndescribed && !isLowered
      ? undefined
      : (files, point) => place(files, point, { view: view.current, inputs, outputNames, labels }),
  );
  if (isUndescribed && isLowered) return <Undescribed onDescribeInputs={onDescribeInputs} />;
  if (isUndescribed) return <p class="try-empty muted">The inputs are known once the model has opened.</p>;

  function run() {
    setRuns(runs + 1);
    running.start((controls) => runModel(session, setups, controls));
  }
  function profile() {
    if (running.busy) running.cancel();
    profiling.start((controls) => profileModel(session, setups, controls));
  }

  const isReady = !finding.busy && !guessing.work.busy;
  const hasSizes = setups.some(({ input, choice }) => sizeLabels(input, choice.kind).size > 0);
  return (
    <section ref={view} class="stack try" aria-label="Try it">
      {kit.sources.length > 0 && <p class="try-note">Set up from {listed.format(kit.sources)}.</p>}
      {kit.problems.map((problem) => (
        <Failure key={problem} title="A file of the model was not used" error={new Error(problem)} />
      ))}
      <LateStatus
        work={finding}
        doing="Reading the model's other files"
        failed="They were not read"
        retry={finding.retry}
      />
      <TextTools {...{ info, kit, session, inputs }} />
      <Actions {...{ running, profiling, isReady, hasSizes }} onRun={run} onProfile={profile} />
      <LateStatus work={guessing.work} doing="Reading the examples" failed="The examples were not read" />
      {profiling.result && <ProfileView profile={profiling.result} />}
      <div class="try-columns">
        <Inputs state={inputs} kit={kit} />
        <div class="stack try-results" aria-busy={running.busy}>
          <Outputs run={running.result} kit={kit} store={labels} stem={stemOf(model)} />
        </div>
      </div>
    </section>
  );
}

export function TryIt(props: Props) {
  const { source, options } = props.model;
  // A new key starts afresh. A model whose `info` or companions alone are replaced keeps its session.
  const key = useMemo(() => Symbol(), [source, options.method, options.externalData]);
  return (
    <PassesDrops.Provider value={props.onDescribeInputs !== undefined}>
      <Playground key={key} {...props} />
    </PassesDrops.Provider>
  );
}
