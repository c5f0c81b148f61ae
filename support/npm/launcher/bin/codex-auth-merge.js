#!/usr/bin/env node
import { launch } from "../launch.js";

launch({ program: "codex-auth-merge", failureCode: 1 });
