import { defineConfig } from 'vite';

// Relative URLs, so that the built page works under any path.
export default defineConfig({ base: './' });
