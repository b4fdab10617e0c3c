import { useRef, useState } from 'preact/hooks';
import { type Arrival, Arrivals } from '../ui/arrivals.ts';
import type { Given } from '../ui/companions.ts';
import { FileButton } from '../ui/FileButton.tsx';
import { isArray, isUsedBy, isValue, modelsAmong, weightFilesOf } from './files.ts';
import { type Left, Leftovers } from './Leftovers.tsx';
import { ModelView, type TabName } from './ModelView.tsx';
import { ThemeButton } from './ThemeButton.tsx';
import { useDrop } from './useDrop.ts';
import { useVisit } from './useVisit.ts';
import { Welcome } from './Welcome.tsx';

const NOTHING_LEFT: Left = { models: [], unused: [] };

const asGiven = (file: File): Given => ({ path: file.webkitRelativePath || file.name, file });

export function App() {
  const [visit, show] = useVisit();
  const [tab, setTab] = useState<TabName>('Overview');
  // All that has come with the model, or since.
  const [files, setFiles] = useState<Given[]>([]);
  const [left, setLeft] = useState(NOTHING_LEFT);
  const [arrival, setArrival] = useState<Arrival>();
  const drops = useRef(0);

  async function open(model: Given, together: Given[], models: Given[]) {
    const drop = drops.current;
    const dropped = { model, locations: await weightFilesOf(model) };
    if (drop !== drops.current) return;
    const unused = together.filter((given) => !models.includes(given) && !isUsedBy(dropped, together, given));
    setFiles(together);
    setLeft({ models: models.filter((other) => other !== model), unused: unused.map(({ file }) => file) });
    setArrival(undefined);
    show({ dropped });
  }

  function addToModel(given: Given[], point: Arrival['point']) {
    const all = [...files, ...given];
    const rest = given.filter((own) => !isUsedBy(visit?.dropped, all, own)).map(({ file }) => file);
    const values = rest.filter(isValue);
    const leave = (unused: File[]) =>
      setLeft(({ models }) => ({ models, unused: [...rest.filter((file) => !isValue(file)), ...unused] }));
    setFiles(all);
    leave([]);
    if (values.length === 0) return;
    const to = tab === 'Convert' && values.every(isArray) ? 'Convert' : 'Try it';
    const settle = (unused: File[]) => {
      setArrival(undefined);
      leave(unused);
    };
    setTab(to);
    setArrival({ tab: to, files: values, point: to === tab ? point : undefined, settle });
  }

  /** Only a model replaces a model. */
  async function take(given: Given[], point?: Arrival['point']) {
    const drop = ++drops.current;
    const all = [...files, ...given];
    const models = await modelsAmong(given.filter((own) => !visit || !isUsedBy(visit.dropped, all, own)));
    if (drop !== drops.current) return;
    // With nothing open, opening a lone file tells what it is.
    const [model = visit || given.length > 1 ? undefined : given[0]] = models;
    if (model) await open(model, given, models.length > 0 ? models : [model]);
    else if (visit) addToModel(given, point);
    else setLeft({ models: [], unused: given.map(({ file }) => file) });
  }

  const choose = (chosen: File[]) => take(chosen.map(asGiven));
  const isDragging = useDrop(take);
  const { dropped } = visit ?? {};
  return (
    <>
      <header class="row">
        <button type="button" class="brand" onClick={() => show()}>
          lowtorch
        </button>
        <span class="muted promise">Nothing is uploaded</span>
        {visit && (
          <FileButton multiple onFiles={choose}>
            Open another
          </FileButton>
        )}
        <ThemeButton />
      </header>
      <main class="stack" data-dragging={isDragging}>
        <Leftovers
          models={dropped ? left.models : []}
          unused={left.unused}
          onOpen={(model) => open(model, files, [...left.models, ...(dropped ? [dropped.model] : [])])}
          onClose={() => setLeft(NOTHING_LEFT)}
        />
        <Arrivals.Provider value={arrival}>
          {visit ? (
            <ModelView key={visit} {...{ visit, files, tab }} onTab={setTab} onFiles={choose} />
          ) : (
            <Welcome onFiles={choose} />
          )}
        </Arrivals.Provider>
      </main>
    </>
  );
}
