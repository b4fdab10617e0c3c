import { convertToStream } from 'lowtorch';
import type { OpenModel } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { useWork } from '../ui/work.ts';
import { optionsFor, outputNames, type Settings } from './settings.ts';

type Folder = FileSystemDirectoryHandle & { keys(): AsyncIterable<string> };

/** Only Chromium has this. */
declare const showDirectoryPicker: ((options: { mode: 'readwrite' }) => Promise<Folder>) | undefined;

/** For a result that the browser cannot hold, as in a private window, which keeps nothing on disk. */
export function IntoFolder({ model, settings }: { model: OpenModel; settings: Settings }) {
  const work = useWork<string>([model.info, settings]);
  if (typeof showDirectoryPicker === 'undefined') {
    return <p class="notice">For a file this large, use Chrome or Edge, or a window that is not private.</p>;
  }

  async function start() {
    // It rejects if the user closes the dialog.
    const folder = await showDirectoryPicker?.({ mode: 'readwrite' }).catch(() => undefined);
    if (!folder) return;
    work.start(async (controls) => {
      const names = outputNames(model, settings);
      for await (const name of folder.keys()) {
        if (Object.values(names).includes(name)) throw new Error(`That folder has a ${name}. Choose another folder.`);
      }
      const create = async (name: string) => (await folder.getFileHandle(name, { create: true })).createWritable();
      try {
        const files = { onnx: await create(names.onnx), externalData: await create(names.externalData) };
        await convertToStream(model.source, files, {
          ...optionsFor(model, settings),
          useExternalData: true,
          ...controls,
        });
      } catch (error) {
        await Promise.allSettled(Object.values(names).map((name) => folder.removeEntry(name)));
        throw error;
      }
      return `Saved ${names.onnx} and ${names.externalData}. Keep them together.`;
    });
  }

  return (
    <>
      <div class="notice pointer">
        <span role="status">{work.result ?? 'The page can write the files straight to your disk.'}</span>
        <button type="button" disabled={work.busy} onClick={start}>
          Convert into a folder
        </button>
      </div>
      <Status work={work} doing="Converting" failed="The files were not saved" />
    </>
  );
}
