#!/usr/bin/env node
import { launch } from "../launch.js";

launch({ program: "hooktrace", failureCode: 2 });
