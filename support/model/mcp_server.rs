//! A real stdio MCP server with the tools that a scenario lists.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::Path,
};

use serde_json::{Value, json};

use super::cue::Cue;
use crate::{domain::call::Call, scenario::McpTool};

/// The arguments are the tools, as JSON, and the file of the cue.
pub(crate) fn serve(arguments: &[OsString]) -> io::Result<()> {
    let tools: Vec<McpTool> = serde_json::from_slice(arguments.first().map_or(&[], |tools| tools.as_encoded_bytes()))?;
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let response = match answer(&tools, &request, arguments.get(1).map_or("".as_ref(), Path::new)) {
            Some(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            None => {
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "no such method or tool" } })
            }
        };
        writeln!(io::stdout(), "{response}")?;
    }
    Ok(())
}

fn answer(tools: &[McpTool], request: &Value, cue: &Path) -> Option<Value> {
    let params = &request["params"];
    Some(match request["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "hooktrace", "version": env!("CARGO_PKG_VERSION") },
        }),
        "ping" => json!({}),
        "tools/list" => {
            let schema = json!({ "type": "object", "properties": {}, "additionalProperties": true });
            let listed = tools
                .iter()
                .map(|tool| json!({ "name": tool.name, "description": "A scripted tool.", "inputSchema": schema }));
            json!({ "tools": listed.collect::<Vec<_>>() })
        }
        "tools/call" => {
            let tool = tools.iter().find(|tool| params["name"] == tool.name)?;
            let cued =
                Cue::read(cue).filter(|cue| matches!(&cue.call, Call::Mcp { tool: name, .. } if *name == tool.name));
            let text = cued.map(|cue| cue.returned.output);
            let whole = text.as_deref().and_then(|text| serde_json::from_str::<Value>(text).ok());
            whole.filter(|result| result["content"].is_array()).unwrap_or_else(|| {
                let text = text.or(tool.returns.clone()).unwrap_or_else(|| params["arguments"].to_string());
                json!({ "content": [{ "type": "text", "text": text }], "isError": tool.error })
            })
        }
        _ => return None,
    })
}
