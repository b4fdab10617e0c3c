import { useState } from 'preact/hooks';
import { FileButton } from '../ui/FileButton.tsx';
import { modelAt } from '../ui/remote.ts';
import type { ModelFile } from '../ui/useOpenModel.ts';
import type { Controls } from '../ui/work.ts';
import { modelAmong } from './files.ts';
import { ModelView, type TabName } from './ModelView.tsx';
import { ThemeButton } from './ThemeButton.tsx';
import { useDrop } from './useDrop.ts';
import { Welcome } from './Welcome.tsx';

interface Opened {
  title: string;
  find(controls: Controls): Promise<ModelFile>;
  /** Gives each model a view of its own, with no state left from the last. */
  key: object;
}

function linked(): Opened | undefined {
  const url = new URLSearchParams(location.search).get('model');
  return url ? { title: url, find: (controls) => modelAt(url, controls), key: {} } : undefined;
}

export function App() {
  const [opened, setOpened] = useState(linked);
  const [tab, setTab] = useState<TabName>('Overview');

  function show(next?: Opened) {
    // The address must not name a model other than the one in view.
    history.replaceState(null, '', location.pathname);
    setOpened(next);
  }

  function open(files: [File, ...File[]]) {
    const file = modelAmong(files);
    show({ title: file.name, find: async () => file, key: {} });
  }

  const isDragging = useDrop(open);
  return (
    <>
      <header class="row">
        <button type="button" class="brand" onClick={() => show()}>
          lowtorch
        </button>
        <span class="muted promise">Nothing is uploaded</span>
        {opened && (
          <FileButton multiple onFiles={open}>
            Open another
          </FileButton>
        )}
        <ThemeButton />
      </header>
      <main class="stack" data-dragging={isDragging}>
        {opened ? <ModelView {...opened} key={opened.key} tab={tab} onTab={setTab} /> : <Welcome onFiles={open} />}
      </main>
    </>
  );
}
