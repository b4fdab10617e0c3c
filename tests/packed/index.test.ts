// The tarball of `npm pack`, installed outside the checkout. The topics share one process, so that is done once.

import './contents.ts';
import './examples.ts';
import './manual.ts';
import './node.ts';
import './onnxruntime.ts';
import './pages.ts';
import './server-rendering.ts';
