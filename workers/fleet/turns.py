"""Share a queue fairly: first between owners, and then between an owner's repositories.

The next item is of whoever has the fewest running, and then of whoever was served longest ago. The
queue itself stays the record of what is due. A repository's own queue only helps to find its items.
"""

from workers.fleet import redis_keys as keys

_SECONDS_REMEMBERED = 7 * 86400

# These Lua functions need `now`.
JOIN = f"""
local function join(queue, id, repo, due)
    if not repo or repo == '' then return end
    local own, turns = '{keys.REPO_QUEUE}' .. queue .. ':' .. repo, '{keys.TURNS}' .. queue
    redis.call('HSET', '{keys.WORK}' .. id, 'repo', repo)
    redis.call('ZADD', own, due, id)
    redis.call('ZADD', turns, 'NX', 0, repo)
    redis.call('EXPIRE', own, {_SECONDS_REMEMBERED})
    redis.call('EXPIRE', turns, {_SECONDS_REMEMBERED})
end
"""
TAKE_TURN = f"""
local function first_due(queue, repo)
    local own, running, at = '{keys.REPO_QUEUE}' .. queue .. ':' .. repo, 0, 0
    while true do
        local id = redis.call('ZRANGE', own, at, at)[1]
        if not id then return nil, running, at end
        local due = redis.call('ZSCORE', '{keys.QUEUE}' .. queue, id)
        if not due then
            redis.call('ZREM', own, id)
        elseif tonumber(due) <= now then
            return id, running, at + 1
        else
            running, at = running + redis.call('HEXISTS', '{keys.WORK}' .. id, 'owner'), at + 1
        end
    end
end

local function comes_before(a, b)
    for _, side in ipairs({{{{a.owner, b.owner}}, {{a, b}}}}) do
        if side[1].running ~= side[2].running then return side[1].running < side[2].running end
        if side[1].served ~= side[2].served then return side[1].served < side[2].served end
    end
    return false
end

local function take_turn(queue, oldest)
    if redis.call('HEXISTS', '{keys.WORK}' .. oldest, 'repo') == 0 then return oldest end
    local turns, owners, waiting, best = '{keys.TURNS}' .. queue, {{}}, {{}}, nil
    local rows = redis.call('ZRANGE', turns, 0, -1, 'WITHSCORES')
    for at = 1, #rows, 2 do
        local repo, served = rows[at], tonumber(rows[at + 1])
        local id, running, seen = first_due(queue, repo)
        local name = string.match(repo, '^[^/]*')
        local owner = owners[name] or {{running = 0, served = 0}}
        owner.running, owner.served = owner.running + running, math.max(owner.served, served)
        owners[name] = owner
        if id then
            table.insert(waiting, {{
                id = id, repo = repo, owner = owner, running = running, served = served
            }})
        elseif seen == 0 and served < now - {_SECONDS_REMEMBERED} then
            redis.call('ZREM', turns, repo)
        end
    end
    for _, each in ipairs(waiting) do
        if not best or comes_before(each, best) then best = each end
    end
    if not best then return oldest end
    redis.call('ZADD', turns, now, best.repo)
    return best.id
end
"""
